package scoring

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATieCountsHalfAndOneClassHasNoAUC(t *testing.T) {
	var r Ranking
	r.Add([]float32{0, 1}, 1)
	r.Add([]float32{0, 2}, 1)
	_, ok := r.AUC()
	require.False(t, ok)
	r.Add([]float32{5, 6}, 0)
	r.Add([]float32{1, 0}, 0)
	area, ok := r.AUC()
	require.True(t, ok)
	require.Equal(t, 3.5/4, area)
}

func TestTheLogLossOfASureMistakeIsFinite(t *testing.T) {
	require.InDelta(t, 2000, LogLoss([]float32{1000, -1000}, 1), 1e-9)
	require.InDelta(t, 103.28, LogLoss([]float32{1, 0}, 1), 0.01)
}
