package main

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/device/testdevice"
	"github.com/trainer/trainer/kernels/cpu"
)

// BenchmarkProfile prints where the time of a step goes: on this machine's cores, and as it would split 16 ways.
func BenchmarkProfile(b *testing.B) {
	const symbols = 65
	codes := make([]int32, 10_000)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range codes {
		codes[i] = random.Int32N(symbols)
	}
	data, err := text{alphabet: make([]string, symbols), codes: codes}.split()
	require.NoError(b, err)
	for _, precision := range []engine.Precision{engine.Float32, engine.BF16} {
		for _, threads := range []int{0, 16} {
			b.Run(fmt.Sprint(precision, "/split=", threads), func(b *testing.B) {
				profiler := &testdevice.Profiler{Device: cpu.Open(threads), Threads: threads}
				_, err := engine.Train(b.Context(), engine.Job{
					Model:     model(symbols),
					Data:      datasets.Data{Train: data.Train},
					Optimizer: optim.Optimizer{Rule: optim.AdamW, LearningRate: 0.001, ClipNorm: 1},
					Precision: precision,
					BatchSize: 12,
					Steps:     25,
					Device:    profiler,
					Logger:    slog.New(slog.DiscardHandler),
				})
				require.NoError(b, err)
				fmt.Print("\n", profiler.Report())
			})
		}
	}
}
