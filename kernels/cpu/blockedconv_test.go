package cpu_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/device/conformance"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/testprocess"
	"github.com/trainer/trainer/kernels/cpu"
)

// randomBlockedConv has enough channels for the blocked layout, and a window that one of its methods takes.
func randomBlockedConv(random *rand.Rand) plan.Conv {
	channels := func() int { return []int{12, 16, 16, 27, 32, 35}[random.IntN(6)] }
	o := plan.Conv{Pass: plan.Pass(random.IntN(3)), F: channels()}
	o.N, o.C = 1+random.IntN(3), channels()
	strided := random.IntN(2) == 0
	for axis, side := range []*int{&o.H, &o.W} {
		o.Size[axis], o.Stride[axis], o.Dilation[axis] = 3, 1, 1
		if strided {
			o.Size[axis], o.Stride[axis], o.Dilation[axis] = 1+random.IntN(4), 1+axis+random.IntN(2), 1+random.IntN(4)/3
		}
		reach := o.Dilation[axis] * (o.Size[axis] - 1)
		o.Pad[axis], o.PadEnd[axis] = random.IntN(reach+2), random.IntN(reach+2)
		*side = max(3+random.IntN(4<<random.IntN(3)), reach+1-o.Pad[axis]-o.PadEnd[axis])
	}
	switch {
	case o.Pass == plan.FilterGrad:
		o.Groups = 1 + random.IntN(o.N)
	case o.Pass == plan.Forward && random.IntN(2) == 0:
		o.Activation = plan.ReLU
	}
	return o
}

func squareWindow(size, stride, pad int) plan.Window {
	both := func(n int) [2]int { return [2]int{n, n} }
	return plan.Window{Size: both(size), Stride: both(stride), Dilation: both(1), Pad: both(pad), PadEnd: both(pad)}
}

// placeConv lays the operands end to end, and returns the size of that arena.
func placeConv(o plan.Conv) (placed plan.Conv, size int) {
	operands := o.Operands()
	for i, buffer := range []*plan.Buffer{&o.X, &o.Filters, &o.Y} {
		*buffer = plan.Buffer{Offset: size, Len: operands[i].Need}
		size += buffer.Len
	}
	return o, size
}

func convCase(o plan.Conv) conformance.Case {
	return conformance.Case{Tolerance: 3e-5, Build: func(a *conformance.Arena) plan.Op {
		operands := o.Operands()
		o.X, o.Filters, o.Y = a.For(operands[0]), a.For(operands[1]), a.For(operands[2])
		if o.Activation != "" {
			o.Bias = a.In(o.F)
		}
		return o
	}}
}

func TestABlockedConvolutionIsRightAndHasTheSameBitsOnAnyThreads(t *testing.T) {
	testprocess.NotForRaces(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		o := randomBlockedConv(random)
		c := convCase(o)
		first := map[string][]float32{}
		for _, set := range simd.Sets {
			got := c.Run(t, cpu.OpenWith(set, 1+random.IntN(20)))
			if first[set.Arithmetic] == nil {
				require.NoError(t, c.Compare(got), "%s: %+v", set.Name, o)
				first[set.Arithmetic] = got
			}
			require.True(t, slices.EqualFunc(first[set.Arithmetic], got, sameBits), "%s: %+v", set.Name, o)
		}
	}
}

// Sums of small whole numbers are exact in any order, however long they are.
func TestALargeBlockedConvolutionIsExactOnWholeNumbers(t *testing.T) {
	testprocess.NotForRaces(t)
	random := rand.New(rand.NewPCG(1, 2))
	for _, shape := range []plan.Conv{
		{F: 12, Geometry: plan.Geometry{N: 1, C: 12, H: 47, W: 45, Window: squareWindow(3, 1, 1)}}, // It has bands.
		{F: 12, Geometry: plan.Geometry{N: 1, C: 12, H: 61, W: 59, Window: squareWindow(3, 2, 1)}},
		{F: 100, Geometry: plan.Geometry{N: 3, C: 120, H: 3, W: 3, Window: squareWindow(3, 1, 1)}}, // It has shares of blocks.
	} {
		for _, pass := range []plan.Pass{plan.Forward, plan.InputGrad, plan.FilterGrad} {
			shape.Pass = pass
			if pass == plan.FilterGrad {
				shape.Groups = 1
			}
			o, size := placeConv(shape)
			start := make([]float32, size)
			for i := range start {
				start[i] = float32(random.IntN(7) - 3)
			}
			want := slices.Clone(start)
			o.Reference(want, nil)
			for _, threads := range []int{1, 16} {
				got, _ := runPlan(t, threads, start, []plan.Op{o})
				require.True(t, slices.Equal(want, got), "%d threads: %+v", threads, o)
			}
		}
	}
}

func TestOnlyAPlanWithABlockedConvolutionHasItInItsArithmetic(t *testing.T) {
	if simd.Best.Blocked == nil {
		t.Skip("this processor's kernels have no blocked layout")
	}
	for _, c := range []struct {
		channels, size, stride int
		want                   string
	}{
		{channels: 3, size: 3, stride: 1},
		{channels: 16, size: 5, stride: 1},
		{channels: 16, size: 3, stride: 1, want: ", winograd"},
		{channels: 16, size: 3, stride: 2, want: ", strided"},
	} {
		o := plan.Conv{F: 16, Geometry: plan.Geometry{N: 1, C: c.channels, H: 9, W: 9}}
		o.Window = squareWindow(c.size, c.stride, 0)
		o, size := placeConv(o)
		_, arithmetic := runPlan(t, 1, make([]float32, size), []plan.Op{o})
		require.Equal(t, cpu.Open(1).Arithmetic()+c.want, arithmetic)
	}
}
