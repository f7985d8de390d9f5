package cpu_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/device/conformance"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/kernels/cpu"
)

func randomConv(random *rand.Rand) plan.Conv {
	o := plan.Conv{Pass: plan.Pass(random.IntN(3)), F: 1 + random.IntN(33)}
	o.N, o.C = 1+random.IntN(3), 1+random.IntN(8)
	keepsSize := random.IntN(2) == 0
	sides := []*int{&o.H, &o.W}
	for axis, side := range sides {
		o.Size[axis], o.Stride[axis], o.Dilation[axis] = 1+random.IntN(4), 1, 1+random.IntN(4)/3
		reach := o.Dilation[axis] * (o.Size[axis] - 1)
		o.Pad[axis], o.PadEnd[axis] = random.IntN(reach+2), random.IntN(reach+2)
		if keepsSize {
			o.Pad[axis] = random.IntN(reach + 1)
			o.PadEnd[axis] = reach - o.Pad[axis]
		}
		*side = max(1+random.IntN(24), reach+1-o.Pad[axis]-o.PadEnd[axis])
	}
	if o.Pass == plan.FilterGrad {
		o.Groups = 1 + random.IntN(o.N)
	}
	return o
}

func TestADirectConvolutionHasTheBitsOfIm2col(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, set := range simd.Sets {
		if set.MultiplyIndirect == nil {
			continue
		}
		im2col := *set
		im2col.MultiplyIndirect = nil
		for range 300 {
			o := randomConv(random)
			c := conformance.Case{Build: func(a *conformance.Arena) plan.Op {
				operands := o.Operands()
				o.X, o.Filters, o.Y = a.For(operands[0]), a.For(operands[1]), a.For(operands[2])
				return o
			}}
			want, got := c.Run(t, cpu.OpenWith(&im2col, 1)), c.Run(t, cpu.OpenWith(set, 1))
			require.True(t, slices.EqualFunc(want, got, sameBits), "%s: %+v", set.Name, o)
		}
	}
}
