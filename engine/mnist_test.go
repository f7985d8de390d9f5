//go:build !gpu

// These tests need no GPU, and would add a second copy of MNIST to the GPU bundle.

package engine

import (
	"io"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/datasets/mnist"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/kernels/cpu"
)

func referenceJob(t testing.TB) Job {
	data, err := mnist.Load()
	require.NoError(t, err)
	data.Test = nil
	return Job{Model: mlp("relu", "", 100), Data: data, BatchSize: 128, Steps: 1000, Seed: 1, Optimizer: optim.Optimizer{LearningRate: 0.01}}
}

func TestAStepAllocatesNothing(t *testing.T) {
	// Counts are process-wide, and the runtime allocates now and then as it starts
	// threads, so this asks for fewer allocations than a tenth of the steps.
	j := referenceJob(t)
	var before, after runtime.MemStats
	j.Steps, j.Device, j.Replicas = 400, cpu.Open(2), 2
	j.Hooks = []Hook{LogProgress(io.Discard, 0), {AfterStep: func(_ *Run, s Step) error {
		switch s.Global {
		case 100:
			runtime.ReadMemStats(&before)
		case 400:
			runtime.ReadMemStats(&after)
		}
		return nil
	}}}
	train(t, j)
	require.Less(t, after.Mallocs-before.Mallocs, uint64(30))
}

func BenchmarkStep(b *testing.B) {
	for name, hidden := range map[string][]int{"reference": {100}, "wide": {1024, 1024}} {
		b.Run(name, func(b *testing.B) {
			j := referenceJob(b)
			j.Model, j.BatchSize, j.Steps = mlp("relu", "", hidden...), 128*len(hidden), int64(b.N)
			j.Hooks = []Hook{{Begin: func(*Run) error { b.ResetTimer(); return nil }}}
			_, err := Train(b.Context(), j)
			require.NoError(b, err)
		})
	}
}

func TestInitialWeightsAreTruncatedNormal(t *testing.T) {
	j := referenceJob(t)
	j.Hooks = []Hook{StopAtStep(0)}
	initial := train(t, j).Model.Weights()
	w, squares := initial["layers.0.weight"].Float32s(), 0.0
	for _, v := range w {
		squares += float64(v * v)
	}
	require.InEpsilon(t, 0.8796/28, math.Sqrt(squares/float64(len(w))), 0.01) // the deviation that is left after truncation
	require.InEpsilon(t, 2.0/28, slices.Max(w), 0.001)
	require.Equal(t, make([]float32, 100), initial["layers.0.bias"].Float32s())
}
