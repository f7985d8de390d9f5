package lookup

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheSorterFindsEachDistinctIDAndItsPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, limit := range []int{1, 2, 17, 4096, 4097, 10_400_000, math.MaxInt32} {
		for _, count := range []int{1, 5, 3000} {
			s := newSorter(count, limit)
			for range 2 {
				for i := range s.ids {
					s.ids[i] = int32(limit - int(math.Pow(float64(limit), random.Float64())))
				}
				s.ids[random.IntN(count)] = int32(limit - 1)
				s.sort()
				require.Equal(t, slices.Compact(slices.Sorted(slices.Values(s.ids))), s.distinct)
				for i, id := range s.ids {
					require.Equal(t, id, s.distinct[s.places[i]])
				}
			}
		}
	}
}
