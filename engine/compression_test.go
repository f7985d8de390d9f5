package engine

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/kernels"
)

func TestCompressionRoundsAStepBothWaysAndSparesRunningAverages(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		j := everyRoleJob(t)
		j.Device = device
		j.Optimizer = optim.Optimizer{LearningRate: 0.1}
		j.Steps = 1
		exact := train(t, j).Model

		j.Hooks = []Hook{StopAtStep(0)}
		start := train(t, j).Model.weights
		// The running averages and the frozen bias come after the Trained variables.
		trained := len(start) - 2*70 - 3
		largestChange := 0.0
		for i := range trained {
			largestChange = max(largestChange, math.Abs(float64(exact.weights[i]-start[i])))
		}
		j.Hooks = nil

		// Each of the two roundings is off by at most half of a 127th, or of a 128th.
		for _, j.Compression = range []optim.Compression{optim.BF16, optim.Int8} {
			rounded := train(t, j).Model
			require.False(t, slices.Equal(exact.weights, rounded.weights))
			require.InDeltaSlice(t, exact.weights, rounded.weights, largestChange/126)
			const average = "layers.0.running_mean"
			require.Equal(t, exact.Weights()[average].Float32s(), rounded.Weights()[average].Float32s())
		}
		j.Compression = optim.NoCompression
		require.Equal(t, exact.weights, train(t, j).Model.weights)
	})
}

func TestACheckpointResumesOnlyWithItsCompression(t *testing.T) {
	j := smallJob(t)
	j.Compression = optim.BF16
	want := train(t, j).Model.weights

	j.Checkpoints.Dir = t.TempDir()
	j.Hooks = []Hook{StopAtStep(j.Steps / 2)}
	train(t, j)
	j.Hooks = nil
	require.Equal(t, want, train(t, j).Model.weights)

	j.Compression = ""
	_, err := Train(context.Background(), j)
	require.ErrorContains(t, err, `the compression differs: "none" here, but "bf16"`)
}
