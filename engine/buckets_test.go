package engine

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/internal/executor"
	"github.com/trainer/trainer/internal/training/compress"
	"github.com/trainer/trainer/kernels"
)

func TestTheBucketsOfAGradientAreFinalWhenTheyLeave(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		j := smallJob(t)
		j.Model = mlp("tanh", "", 520, 520, 520)
		j.BatchSize = 2
		j.Device = device
		s := &setup{Job: j}
		require.NoError(t, s.prepare())
		config := s.executor.Config
		config.Fused = false
		whole, err := executor.Load(config)
		require.NoError(t, err)

		config.Overlaps = true
		overlapping, err := executor.Load(config)
		require.NoError(t, err)
		require.Equal(t, 2, overlapping.EarlyBuckets())

		gradientOf := func(e *executor.Executor, batch int64) (gradient []float32) {
			require.NoError(t, e.SetWeights(0, func(into []float32) { copy(into, s.traced.Initial(1)) }))
			for i := range e.EarlyBuckets() {
				first, bucket, err := e.RunBucket(batch, i)
				require.NoError(t, err)
				require.Zero(t, first%compress.Block)
				gradient = slices.Concat(bucket, gradient)
			}
			require.NoError(t, e.Run(batch))
			last, err := e.Gradient()
			require.NoError(t, err)
			return slices.Concat(last, gradient)
		}
		for batch := range int64(2) {
			require.True(t, slices.Equal(gradientOf(whole, batch), gradientOf(overlapping, batch)))
		}
		require.NoError(t, overlapping.Close())
		require.NoError(t, whole.Close())
		require.NoError(t, s.close())
	})
}
