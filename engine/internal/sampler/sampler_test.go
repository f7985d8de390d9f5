package sampler

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func stream(s Sampler, batch, n int) (all []int32) {
	rows := make([]int32, batch)
	for b := int64(0); len(all) < n; b++ {
		s.Rows(b, rows)
		all = append(all, rows...)
	}
	return all[:n]
}

func TestBatchesAreTheEpochsPermutationsEndToEnd(t *testing.T) {
	for _, n := range []int{1, 2, 17, 256, 257, 60_000} {
		s := Sampler{Seed: 3, Len: n}
		all := stream(s, 128, 3*n)
		require.Equal(t, all, stream(s, 7, 3*n), "the batch size only cuts the stream")
		for epoch := range slices.Chunk(all, n) {
			for i, row := range slices.Sorted(slices.Values(epoch)) {
				require.EqualValues(t, i, row)
			}
		}
		if n > 2 {
			require.NotEqual(t, all[:n], all[n:2*n])
			require.NotEqual(t, all[:n], stream(Sampler{Seed: 4, Len: n}, 128, n))
		}
	}
}

func TestEveryOrderOfNeighboursIsAsLikely(t *testing.T) {
	const n, epochs = 10, 90_000
	var pairs [n][n]float64
	for epoch := range slices.Chunk(stream(Sampler{Seed: 1, Len: n}, n, n*epochs), n) {
		pairs[epoch[0]][epoch[1]]++
	}
	for a := range n {
		for b := range n {
			if a != b {
				require.InEpsilon(t, epochs/(n*(n-1)), pairs[a][b], 0.15)
			}
		}
	}
}
