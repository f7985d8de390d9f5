package cpu_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/device/conformance"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/testprocess"
	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cpu"
)

// A manyCores is a device that cuts its work as if each thread had a core, which a small machine
// otherwise never does. It runs the tasks one at a time, in a random order and on random threads.
type manyCores struct {
	kernels.Device
	random *rand.Rand
}

func (d manyCores) Load(p *plan.Plan) (plan.Program, error) {
	program, err := d.Device.Load(p)
	if err != nil {
		return nil, err
	}
	program.(plan.Schedulable).Schedule(func(threads, tasks int, task func(thread, index int)) {
		for _, index := range d.random.Perm(tasks) {
			task(d.random.IntN(threads), index)
		}
	})
	return program, nil
}

// A caseMaker makes cases of random shapes.
type caseMaker struct{ *rand.Rand }

// size returns a number from 1 to 2^bits, which is as often small as large.
func (m caseMaker) size(bits int) int { return 1 + m.IntN(1<<(bits-m.IntN(bits))) }

func (m caseMaker) toss() bool { return m.IntN(2) == 0 }

func (m caseMaker) precision() plan.Precision {
	return []plan.Precision{plan.Float32, plan.Float32, plan.BF16, plan.TF32}[m.IntN(4)]
}

func (m caseMaker) product() conformance.Case {
	o := plan.MatMul{M: m.size(10), N: m.size(11), TransA: m.toss(), TransB: m.toss(), Precision: m.precision()}
	o.K = min(m.size(12), max(1, (1<<23)/(o.M*o.N)))
	o.Activation = []plan.Func{"", plan.ReLU, plan.Tanh}[m.IntN(3)]
	values := make([]float32, o.M*o.K)
	density := []float32{0.1, 0.5, 1}[m.IntN(3)]
	for i := range values {
		if m.Float32() < density {
			values[i] = m.Float32() - 0.5
		}
	}
	return conformance.Case{Name: fmt.Sprintf("%+v", o), Build: func(a *conformance.Arena) plan.Op {
		o.C, o.A, o.B, o.Bias = a.Out(o.M*o.N), a.Values(values...), a.In(o.K*o.N), a.In(o.N)
		return o
	}}
}

func (m caseMaker) batchedProduct() conformance.Case {
	o := plan.BatchMatMul{Batch: m.size(2), M: m.size(8), N: m.size(8), K: m.size(8)}
	o.TransA, o.TransB, o.Precision = m.toss(), m.toss(), m.precision()
	return conformance.Case{Name: fmt.Sprintf("%+v", o), Build: func(a *conformance.Arena) plan.Op {
		o.C, o.A, o.B = a.Out(o.Batch*o.M*o.N), a.In(o.Batch*o.M*o.K), a.In(o.Batch*o.K*o.N)
		return o
	}}
}

func (m caseMaker) convolution() conformance.Case {
	o := randomBlockedConv(m.Rand)
	o.N += m.size(4) - 1
	o.C += m.size(7) - 1
	o.F += m.size(7) - 1
	o.H += m.size(6) - 1
	o.W += m.size(6) - 1
	if o.N*o.C*o.F*o.H*o.W > 1<<22 {
		return m.convolution()
	}
	o.Precision = m.precision()
	c := convCase(o)
	c.Name = fmt.Sprintf("%+v", o)
	return c
}

func (m caseMaker) reduction() conformance.Case {
	o := plan.Reduce{Outer: m.size(3), N: m.size(8), Inner: m.size(11), Func: plan.Add, Scale: 0.3}
	return conformance.Case{Name: fmt.Sprintf("%+v", o), Build: func(a *conformance.Arena) plan.Op {
		o.Out, o.X = a.Out(o.Outer*o.Inner), a.In(o.Outer*o.N*o.Inner)
		return o
	}}
}

func (m caseMaker) attention() conformance.Case {
	o := plan.Attention{Batch: m.size(2), Length: m.size(7), Heads: m.size(2), Size: m.size(7), Causal: m.toss()}
	n := o.Batch * o.Length * o.Width()
	return conformance.Case{Name: fmt.Sprintf("%+v", o), BuildOps: func(a *conformance.Arena) []plan.Op {
		o.X, o.Y = a.In(3*n), a.Out(n)
		backward := o
		backward.Y, backward.XGrad = a.In(n), a.Out(3*n)
		return []plan.Op{o, backward}
	}}
}

func (m caseMaker) layerNorm() conformance.Case {
	o := plan.LayerNorm{Rows: m.size(9), Width: m.size(9), Epsilon: 0.01}
	n := o.Rows * o.Width
	return conformance.Case{Name: fmt.Sprintf("%+v", o), BuildOps: func(a *conformance.Arena) []plan.Op {
		o.Y, o.X, o.Weight, o.Bias = a.Out(n), a.In(n), a.In(o.Width), a.In(o.Width)
		backward := plan.LayerNormGrad{X: o.X, Weight: o.Weight, Rows: o.Rows, Width: o.Width, Epsilon: o.Epsilon}
		backward.XGrad, backward.WeightGrads, backward.YGrad = a.Out(n), a.Out(n), a.In(n)
		return []plan.Op{o, backward}
	}}
}

func (m caseMaker) batchNorm() conformance.Case {
	o := plan.BatchNorm{Channels: plan.Channels{N: m.size(5), C: m.size(6), Pixels: m.size(9)}, Epsilon: 0.01}
	n := o.Len()
	return conformance.Case{Name: fmt.Sprintf("%+v", o), BuildOps: func(a *conformance.Arena) []plan.Op {
		o.Y, o.Statistics, o.X, o.Weight, o.Bias = a.Out(n), a.Out(2*o.C), a.In(n), a.In(o.C), a.In(o.C)
		backward := plan.BatchNormGrad{
			Channels: o.Channels, X: o.X, Weight: o.Weight, Statistics: o.Statistics, Epsilon: o.Epsilon,
			XGrad: a.Out(n), VariableGrads: a.Out(2 * o.C), YGrad: a.In(n), Activated: a.In(n),
		}
		return []plan.Op{o, backward}
	}}
}

func TestRandomShapesHaveTheSameBitsOnManyCores(t *testing.T) {
	testprocess.Heavy(t)
	testprocess.NotForRaces(t)
	m := caseMaker{rand.New(rand.NewPCG(1, 2))}
	order := rand.New(rand.NewPCG(3, 4))
	makers := []func() conformance.Case{
		m.product, m.product, m.batchedProduct, m.convolution, m.reduction, m.attention, m.layerNorm, m.batchNorm,
	}
	for _, makeCase := range slices.Repeat(makers, 8) {
		c := makeCase()
		first := map[string][]float32{}
		for _, set := range simd.Sets {
			if set == simd.Portable && len(simd.Sets) > 1 {
				continue // It is slow, and its work is cut in the same ways.
			}
			for _, threads := range []int{1, 3, 16, 64} {
				device := &arithmeticNoter{Device: manyCores{cpu.OpenWith(set, threads), order}}
				got := c.Run(t, device)
				if first[device.noted] == nil {
					first[device.noted] = got
				}
				require.True(t, slices.EqualFunc(first[device.noted], got, sameBits), "%s on %s", c.Name, device.Name())
			}
		}
	}
}
