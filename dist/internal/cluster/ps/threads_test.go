package ps

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGoroutinesCoverEachValueOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	for _, n := range []int{0, 1, 2*minPart + 1, 7*minPart + 3} {
		visits := make([]int, n)
		goroutines{}.Share(n, func(from, to int) {
			for i := from; i < to; i++ {
				visits[i]++
			}
		})
		require.True(t, slices.Equal(slices.Repeat([]int{1}, n), visits), n)
	}
}
