package sampler

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnEpochOfBlocksTakesEveryExampleOnce(t *testing.T) {
	for _, s := range []Sampler{{Len: 1, Block: 1}, {Len: 97, Block: 1}, {Len: 1000, Block: 8}, {Len: 1003, Block: 8}} {
		var epochs [][]int32
		for epoch := range int64(3) {
			rows := make([]int32, s.Len)
			s.Rows(epoch, rows)
			jumps := 0
			for i := 1; i < len(rows); i++ {
				if rows[i] != rows[i-1]+1 {
					jumps++
				}
			}
			require.LessOrEqual(t, jumps, s.Len/s.Block+1)
			require.GreaterOrEqual(t, jumps, s.Len/s.Block/2)
			for i, row := range slices.Sorted(slices.Values(rows)) {
				require.EqualValues(t, i, row)
			}
			epochs = append(epochs, rows)
		}
		require.Equal(t, s.Len == 1, slices.Equal(epochs[0], epochs[1]))
	}
}

// Checkpoints of streamed jobs rely on this order.
func TestTheOrderOfBlocksNeverChanges(t *testing.T) {
	rows := make([]int32, 6)
	Sampler{Seed: 7, Len: 1003, Block: 4}.Rows(500, rows)
	require.Equal(t, []int32{947, 948, 42, 43, 44, 45}, rows)
}
