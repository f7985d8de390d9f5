package conformance

import (
	"fmt"
	"math"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(roundings, roundedProducts) }

var narrowPrecisions = []plan.Precision{plan.BF16, plan.TF32}

// roundings demand the same bits, also for ties, the ends of the range, and denormal numbers.
func roundings() []Case {
	var cases []Case
	for _, precision := range narrowPrecisions {
		random := func(a *Arena) plan.Op {
			return plan.Round{Out: a.Out(20_003), X: a.In(20_003), Precision: precision}
		}
		extremes := func(a *Arena) plan.Op {
			x := a.Values(awkwardToRound(precision)...)
			return plan.Round{Out: a.Out(x.Len), X: x, Precision: precision}
		}
		cases = append(cases, Case{Name: fmt.Sprint("round ", precision), Build: random})
		cases = append(cases, Case{Name: fmt.Sprint("round ", precision, " extremes"), Build: extremes})
	}
	return cases
}

func awkwardToRound(precision plan.Precision) []float32 {
	const one = 0x3f800000
	half := uint32(1) << (precision.DroppedBits() - 1)
	patterns := []uint32{
		0, 1, 0x007fffff, 0x00800000, // zero, denormal numbers, and the least normal one
		one + half - 1, one + half, one + half + 1, one + 3*half, // ties and their neighbours
		0x7f7fffff, 0x7f800000, 0x7f800001, 0x7fffffff, // the largest number, infinity and NaNs
	}
	var values []float32
	for _, bits := range patterns {
		values = append(values, math.Float32frombits(bits), math.Float32frombits(bits|1<<31))
	}
	return values
}

// inPrecision returns a case of one product with another precision. It keeps the tolerance
// of float32, so a device passes only if it rounds each factor just as the reference does.
func inPrecision(c Case, precision plan.Precision) Case {
	build := c.Build
	c.Name += " in " + precision.String()
	c.Build = func(a *Arena) plan.Op {
		ops := []plan.Op{build(a)}
		plan.SetPrecision(ops, precision)
		return ops[0]
	}
	return c
}

func roundedProducts() []Case {
	var plain []Case
	for _, transposed := range transpositions {
		o := plan.MatMul{M: 37, N: 45, K: 71, TransA: transposed.a, TransB: transposed.b}
		plain = append(plain, product{MatMul: o}.asCase())
	}
	plain = append(plain,
		product{MatMul: plan.MatMul{M: 1, N: 1, K: 1}}.asCase(),
		product{MatMul: plan.MatMul{M: 64, N: 96, K: 64, Activation: plan.ReLU}, bias: true}.asCase(),
		product{MatMul: plan.MatMul{M: 19, N: 35, K: 530, Activation: plan.Tanh}, bias: true}.asCase(),
		product{MatMul: plan.MatMul{M: 50, N: 70, K: 33, TransB: true, ActivationGrad: plan.ReLUGrad}}.asCase(),
		batchedProduct(plan.BatchMatMul{Batch: 3, M: 19, N: 35, K: 17, TransB: true}))
	for _, o := range []plan.Conv{{Activation: plan.ReLU}, {Pass: plan.InputGrad}, {Pass: plan.FilterGrad, Groups: 2}} {
		o.Geometry = plan.Geometry{N: 3, C: 4, H: 7, W: 9, Window: padded(window(3, 3, 1, 1), 1, 1, 1, 1)}
		o.F = 5
		plain = append(plain, convolution(o))
	}
	var cases []Case
	for _, precision := range narrowPrecisions {
		for _, c := range plain {
			cases = append(cases, inPrecision(c, precision))
		}
	}
	return cases
}
