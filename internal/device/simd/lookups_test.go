package simd

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEverySetMakesTheSameNoiseAndWritesNoMore(t *testing.T) {
	for _, set := range Sets {
		for length := range 35 {
			want, got := make([]float32, 48), make([]float32, 48)
			state := SplitMix(uint64(length))
			Portable.Noise(want[:length], state, 0.3)
			set.Noise(got[:length], state, 0.3)
			require.Equal(t, want, got, set.Name)
		}
	}
}
