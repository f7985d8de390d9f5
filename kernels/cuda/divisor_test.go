//go:build gpu

package cuda

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// The kernels' own cases are too small to divide numbers near 2^31.
func TestADivisorIsExactForTheLargestNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []int{1, math.MaxInt32}
	for power := 2; power <= 1<<30; power *= 2 {
		values = append(values, power-1, power, power+1, power+random.IntN(power))
	}
	for _, d := range values {
		lastMultiple := math.MaxInt32 / d * d
		for _, n := range []int{0, d - 1, d, lastMultiple - 1, lastMultiple, math.MaxInt32} {
			// These are the lines of divide in device/divisor.cuh.
			high, _ := bits.Mul32(uint32(2*n), divisorOf(d).multiplier)
			quotient := high >> bits.Len32(uint32(d-1))
			require.EqualValues(t, n/d, quotient, "%d / %d", n, d)
		}
	}
}
