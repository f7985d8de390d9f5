//go:build !gpu

// These tests need no GPU, and would add a second copy of MNIST to the GPU bundle.

package engine

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/datasets/mnist"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/support/testprocess"
	"github.com/trainer/trainer/kernels/cpu"
)

func referenceJob(t testing.TB) Job {
	data, err := mnist.Load()
	require.NoError(t, err)
	data.Test = nil
	return Job{Model: mlp("relu", "", 100), Data: data, BatchSize: 128, Steps: 1000, Seed: 1, Optimizer: optim.Optimizer{LearningRate: 0.01}}
}

// productAllocations counts the objects that this module's code has allocated. The
// runtime's own, for its threads and for parking goroutines, depend on the machine's load.
func productAllocations() (count int64) {
	runtime.GC() // which publishes the profile
	records := make([]runtime.MemProfileRecord, 1<<16)
	n, _ := runtime.MemProfile(records, true)
	for _, record := range records[:n] {
		var stack strings.Builder
		frames := runtime.CallersFrames(record.Stack())
		for more := true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			stack.WriteString(frame.Function + "\n")
		}
		if strings.Contains(stack.String(), "/trainer/") && !notTheProducts.MatchString(stack.String()) {
			count += record.AllocObjects
		}
	}
	return count
}

var notTheProducts = regexp.MustCompile(`productAllocations|runtime\.(acquireSudog|allocm|malg)`)

func TestAStepAllocatesNothing(t *testing.T) {
	testprocess.NotForRaces(t)
	compressed := smallJob(t)
	compressed.Compression = optim.Int8
	withTable := tableJob(t)
	withTable.BatchSize = 1 // So the buffers for rows soon have their largest size.
	jobs := map[string]Job{"one input": referenceJob(t), "two inputs": readTwoInputs(t).job(t), "int8": compressed, "table": withTable}
	for name, j := range jobs {
		for _, j.Replicas = range []int{1, 2} {
			t.Run(fmt.Sprint(name, ", ", j.Replicas), func(t *testing.T) { requireNoAllocations(t, j) })
		}
	}
}

func requireNoAllocations(t *testing.T, j Job) {
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	var before, after int64
	j.Steps, j.Device, j.Logger = 400, cpu.Open(2), quiet
	j.Hooks = []Hook{LogProgress(io.Discard, 0), {AfterStep: func(_ *Run, s Step) error {
		switch s.Global {
		case 100:
			runtime.MemProfileRate = 1
			before = productAllocations()
		case 400:
			after = productAllocations()
		}
		return nil
	}}}
	train(t, j)
	require.Equal(t, before, after)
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
