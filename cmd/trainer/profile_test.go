package main

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/datasets/mnist"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/device/testdevice"
	"github.com/trainer/trainer/kernels/cpu"
)

// BenchmarkProfile prints where the time of a step goes: on this machine's cores, and as it would split 16 ways.
func BenchmarkProfile(b *testing.B) {
	all, err := mnist.Load()
	require.NoError(b, err)
	digits := datasets.Data{Train: all.Train}
	relu := (*nn.Net).ReLU
	wide := network{widths: []int{1024, 1024}, activation: relu}.build
	jobs := []struct {
		name string
		engine.Job
	}{
		{"reference", engine.Job{Model: network{widths: []int{100}, activation: relu}.build, Data: digits, BatchSize: 128, Steps: 2000}},
		{"wide", engine.Job{Model: wide, Data: digits, BatchSize: 256, Steps: 60}},
		{"bf16", engine.Job{Model: wide, Data: digits, BatchSize: 256, Steps: 60, Precision: engine.BF16}},
		{"resnet20", engine.Job{Model: network{residual: true, activation: relu}.build, Data: noisyPictures(b), BatchSize: 128, Steps: 7}},
	}
	for _, job := range jobs {
		for _, threads := range []int{0, 16} {
			b.Run(fmt.Sprint(job.name, "/split=", threads), func(b *testing.B) {
				profiler := &testdevice.Profiler{Device: cpu.Open(threads), Threads: threads}
				job.Device = profiler
				job.Optimizer = optim.Optimizer{LearningRate: 0.01}
				job.Logger = slog.New(slog.DiscardHandler)
				_, err := engine.Train(b.Context(), job.Job)
				require.NoError(b, err)
				fmt.Print("\n", profiler.Report())
			})
		}
	}
}

func noisyPictures(b *testing.B) datasets.Data {
	const count = 256
	pixels := make([]float32, count*3*32*32)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range pixels {
		pixels[i] = random.Float32()
	}
	labels := make([]int, count)
	for i := range labels {
		labels[i] = random.IntN(10)
	}
	source, err := datasets.FromLabels(tensor.New(tensor.WithShape(count, 3, 32, 32), tensor.WithBacking(pixels)), labels, 10)
	require.NoError(b, err)
	return datasets.Data{Train: source}
}
