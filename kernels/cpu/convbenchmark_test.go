package cpu_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/kernels/cpu"
)

// BenchmarkConv runs each pass of some common convolutions on one core, in the blocked layout and
// in planes by turns. It reports medians, and counts the multiply-adds of the definition.
func BenchmarkConv(b *testing.B) {
	shapes := []struct{ images, channels, filters, side, size, stride int }{
		{64, 16, 16, 32, 3, 1}, {64, 32, 32, 16, 3, 1}, {64, 64, 64, 8, 3, 1}, {64, 16, 32, 14, 3, 1}, {64, 12, 12, 5, 3, 1},
		{1, 32, 32, 224, 3, 1}, {4, 64, 64, 56, 3, 1}, {8, 256, 256, 14, 3, 1}, {16, 512, 512, 4, 3, 1}, {1, 512, 512, 7, 3, 1},
		{64, 16, 32, 32, 3, 2}, {8, 128, 256, 28, 3, 2}, {8, 128, 256, 28, 1, 2}, {16, 256, 512, 8, 4, 2},
	}
	for _, s := range shapes {
		for pass, name := range []string{"forward", "input", "filter"} {
			o := plan.Conv{Pass: plan.Pass(pass), F: s.filters}
			o.N, o.C, o.H, o.W = s.images, s.channels, s.side, s.side
			o.Window = squareWindow(s.size, s.stride, (s.size-1)/2)
			if o.Pass == plan.FilterGrad {
				o.Groups = max(1, o.N/4)
			}
			b.Run(fmt.Sprint(s, "/", name), func(b *testing.B) { benchmarkConv(b, o) })
		}
	}
}

func benchmarkConv(b *testing.B, o plan.Conv) {
	o, size := placeConv(o)
	values, random := make([]float32, size), rand.New(rand.NewPCG(1, 2))
	for i := range values {
		values[i] = random.Float32()
	}
	planar := *simd.Best
	planar.Blocked = nil
	programs := map[string]plan.Program{}
	for name, set := range map[string]*simd.Set{"blocked": simd.Best, "planar": &planar} {
		program, err := cpu.OpenWith(set, 1).Load(&plan.Plan{Size: size, Stages: [][]plan.Op{{o}}})
		require.NoError(b, err)
		require.NoError(b, plan.Write(program, plan.Buffer{Len: size}, values))
		programs[name] = program
	}
	operations := 2 * float64(o.Y.Len) * float64(o.C*o.Taps())
	rates := map[string][]float64{}
	for b.Loop() {
		for name, program := range programs {
			start := time.Now()
			require.NoError(b, program.Run(0, &plan.Args{}))
			rates[name] = append(rates[name], operations/time.Since(start).Seconds()/1e9)
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, all := range rates {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2], name+"-GFLOP/s")
	}
}
