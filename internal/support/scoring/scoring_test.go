package scoring

import (
	"math/rand/v2"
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

func TestBinsGiveTheAUCOfTheExactRanking(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var exact, binned Ranking
	for i := range 20_000 {
		if i == 5000 {
			binned.moveToBins()
		}
		outputs := []float32{1, float32(random.NormFloat64()) + float32(i%2)}
		exact.Add(outputs, i%2)
		binned.Add(outputs, i%2)
	}
	want, _ := exact.AUC()
	got, _ := binned.AUC()
	require.InDelta(t, want, got, 1e-5)
	require.Empty(t, binned.examples)
}
