package cpu_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/kernels/cpu"
)

// runPlan returns the arena after each stage has run once, and the program's arithmetic.
func runPlan(t *testing.T, threads int, start []float32, stages ...[]plan.Op) (arena []float32, arithmetic string) {
	program, err := cpu.OpenWith(simd.Best, threads).Load(&plan.Plan{Size: len(start), Stages: stages})
	require.NoError(t, err)
	all := plan.Buffer{Len: len(start)}
	require.NoError(t, plan.Write(program, all, start))
	for stage := range stages {
		require.NoError(t, program.Run(stage, &plan.Args{}))
	}
	arena, err = program.Download(all)
	require.NoError(t, err)
	return arena, program.(plan.Selective).Arithmetic()
}

// A crowdedArena is so small that the buffers of different ops often overlap, in whole or in part.
type crowdedArena struct {
	*rand.Rand
	shape plan.Channels
	taken []plan.Buffer // by the op that is being made
}

const crowdedTensors = 12

func (a *crowdedArena) take(n int) plan.Buffer {
	for {
		b := plan.Buffer{Offset: a.IntN(2*crowdedTensors-1) * a.shape.Len() / 2, Len: n}
		overlaps := func(other plan.Buffer) bool {
			return max(b.Offset, other.Offset) < min(b.Offset+n, other.Offset+other.Len)
		}
		if !slices.ContainsFunc(a.taken, overlaps) {
			a.taken = append(a.taken, b)
			return b
		}
	}
}

// randomOp returns one of the ops that can join a pass, or one that cannot.
func (a *crowdedArena) randomOp() plan.Op {
	a.taken = nil
	n, channels := a.shape.Len(), a.shape.C
	out, x, other := a.take(n), a.take(n), a.take(n)
	switch a.IntN(6) {
	case 0:
		o := plan.Conv{Pass: plan.Pass(a.IntN(2)), X: x, Y: out, F: channels, Filters: a.take(9 * channels * channels)}
		o.N, o.C, o.H, o.W = a.shape.N, channels, 8, 8
		o.Window = squareWindow(3, 1, 1)
		return o
	case 1:
		return plan.BatchNorm{
			Channels: a.shape, Y: out, X: x, Shortcut: other, Epsilon: 0.1,
			Statistics: a.take(2 * channels), Weight: a.take(channels), Bias: a.take(channels),
		}
	case 2:
		return plan.BatchNormGrad{
			Channels: a.shape, XGrad: out, YGrad: out, X: x, Activated: other, Epsilon: 1e6, // A variance may be negative.
			VariableGrads: a.take(2 * channels), Weight: a.take(channels), Statistics: a.take(2 * channels),
		}
	case 3:
		return plan.Elementwise(plan.Add, out, out, x)
	case 4:
		pixels := a.shape.Pixels
		axes := []plan.Axis{{Size: a.shape.N, StrideA: channels * pixels}, {Size: channels, StrideA: pixels, StrideB: 1}, {Size: pixels, StrideA: 1}}
		return plan.Map{Func: plan.Sub, Out: out, A: x, B: a.take(channels), Axes: axes}
	}
	return plan.Elementwise(plan.Tanh, a.take(channels), a.take(channels), plan.Buffer{})
}

func TestJoiningOpsIntoPassesChangesNoBit(t *testing.T) {
	a := crowdedArena{Rand: rand.New(rand.NewPCG(1, 2)), shape: plan.Channels{N: 6, C: 16, Pixels: 64}}
	start := make([]float32, crowdedTensors*a.shape.Len())
	for i := range start {
		start[i] = a.Float32() - 0.5
	}
	for range 100 {
		ops := make([]plan.Op, 6)
		for i := range ops {
			ops[i] = a.randomOp()
		}
		want, _ := runPlan(t, 1, start, slices.Collect(slices.Chunk(ops, 1))...)
		got, _ := runPlan(t, []int{1, 2, 3, 16}[a.IntN(4)], start, ops)
		require.True(t, slices.EqualFunc(want, got, sameBits), "%+v", ops)
	}
}
