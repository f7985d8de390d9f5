package engine

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/kernels"
)

func TestANarrowerPrecisionMovesTheWeightsALittle(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		j := smallJob(t)
		j.Device = device
		j.Model = mlp("tanh", "", 8)
		j.Optimizer = optim.Optimizer{LearningRate: 0.1}
		exact := train(t, j).Model.weights

		for precision, tolerance := range map[Precision]float64{BF16: 4e-3, TF32: 5e-4} {
			j.Precision = precision
			rounded := train(t, j).Model.weights
			require.NotEqual(t, exact, rounded)
			require.InDeltaSlice(t, exact, rounded, tolerance)
		}
		j.Precision = Float32
		require.Equal(t, exact, train(t, j).Model.weights)
	})
}

func TestACheckpointResumesOnlyInItsPrecision(t *testing.T) {
	j := smallJob(t)
	j.Precision = BF16
	want := train(t, j).Model.weights

	j.Checkpoints.Dir = t.TempDir()
	j.Hooks = []Hook{StopAtStep(j.Steps / 2)}
	train(t, j)
	j.Hooks = nil
	require.Equal(t, want, train(t, j).Model.weights)

	j.Precision = ""
	_, err := Train(t.Context(), j)
	require.ErrorContains(t, err, "with --precision bf16")
}

func TestAnUnknownPrecisionIsRefused(t *testing.T) {
	j := smallJob(t)
	j.Precision = "fp16"
	_, err := Train(t.Context(), j)
	require.ErrorContains(t, err, `unknown precision "fp16"`)
}
