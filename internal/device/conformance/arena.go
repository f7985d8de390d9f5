package conformance

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

// An Arena is the memory and arguments of one case.
type Arena struct {
	values   []float32
	integers []plan.Buffer // the buffers that hold int32 values
	rand     *rand.Rand
	args     plan.Args
	aligned  bool // Every buffer starts at a multiple of 16 bytes.
}

func newArena() *Arena { return &Arena{rand: rand.New(rand.NewPCG(1, 2))} }

var (
	nan          = float32(math.NaN())
	inf          = float32(math.Inf(1))
	negativeZero = float32(math.Copysign(0, -1))
)

// guard surrounds every buffer. It is a NaN, so reading one spoils a result, and no
// arithmetic on other values produces its payload. It is a signalling NaN, so even
// adding zero to it changes its bits, by setting quietBit.
var guard = math.Float32frombits(0x7f80beef)

const quietBit = 1 << 22

// fromGuard reports whether v is a guard, or the result of arithmetic on one.
func fromGuard(v float32) bool {
	return math.Float32bits(v)|quietBit == math.Float32bits(guard)|quietBit
}

func guards(n int) []float32 { return slices.Repeat([]float32{guard}, n) }

// Values adds a buffer that holds the given values, at no particular alignment unless the case is Aligned.
func (a *Arena) Values(values ...float32) plan.Buffer {
	a.values = append(a.values, guards(32+a.rand.IntN(8))...)
	for a.aligned && len(a.values)%4 != 0 {
		a.values = append(a.values, guard)
	}
	b := plan.Buffer{Offset: len(a.values), Len: len(values)}
	a.values = append(a.values, values...)
	a.values = append(a.values, guards(32)...)
	return b
}

// Out adds a buffer that an op must fill.
func (a *Arena) Out(n int) plan.Buffer { return a.Values(guards(n)...) }

// Uniform adds a buffer of random values between low and high.
func (a *Arena) Uniform(n int, low, high float32) plan.Buffer {
	values := make([]float32, n)
	for i := range values {
		values[i] = low + (high-low)*a.rand.Float32()
	}
	return a.Values(values...)
}

// In adds a buffer of random values between -1 and 1.
func (a *Arena) In(n int) plan.Buffer { return a.Uniform(n, -1, 1) }

// For adds a buffer that suits an operand.
func (a *Arena) For(o plan.Operand) plan.Buffer {
	if o.Written {
		return a.Out(o.Need)
	}
	return a.In(o.Need)
}

// IntOut adds a buffer that an op must fill with int32 values. No tolerance applies to them.
func (a *Arena) IntOut(n int) plan.Buffer {
	b := a.Out(n)
	a.integers = append(a.integers, b)
	return b
}

// Ints adds a buffer that holds the given int32 values.
func (a *Arena) Ints(values ...int32) plan.Buffer {
	b := a.IntOut(len(values))
	copy(b.Ints(a.values), values)
	return b
}

// IDs adds a buffer of n random int32 values, each at least 0 and below limit.
func (a *Arena) IDs(n, limit int) plan.Buffer {
	ids := make([]int32, n)
	for i := range ids {
		ids[i] = a.rand.Int32N(int32(limit))
	}
	return a.Ints(ids...)
}

// awkwardInts adds a buffer of n int32 values that float arithmetic would change. Read as
// float32, the first two are signalling NaNs, -1 is a quiet one, and small numbers are denormals.
func (a *Arena) awkwardInts(n int) plan.Buffer {
	awkward := []int32{0x7f800001, -8_000_000, -1, 0, 1, 7, 50_000, math.MinInt32, math.MaxInt32}
	values := make([]int32, n)
	for i := range values {
		values[i] = awkward[a.rand.IntN(len(awkward))]
	}
	return a.Ints(values...)
}
