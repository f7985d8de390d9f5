package conformance

import (
	"fmt"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(batchNorms, layerNorms) }

func batchNorms() []Case {
	var cases []Case
	shapes := []plan.Channels{
		{N: 2, C: 1, Pixels: 1},
		{N: 37, C: 5, Pixels: 3},
		{N: 9, C: 7, Pixels: 301},
		{N: 33, C: 2, Pixels: 258}, // A GPU shares each of these channels among several blocks.
	}
	for _, shape := range shapes {
		for _, fused := range []bool{false, true} {
			cases = append(cases, Case{
				Name:      fmt.Sprint("batch-norm ", shape, fused),
				Tolerance: 1e-4,
				BuildOps:  func(a *Arena) []plan.Op { return a.batchNorm(shape, fused) },
			})
		}
	}
	return cases
}

// batchNorm builds both passes. The mean is far from zero, which a variance from the mean of the
// squares would not survive. A fused case has all the options. The backward pass works in place.
func (a *Arena) batchNorm(shape plan.Channels, fused bool) []plan.Op {
	n := shape.Len()
	forward := plan.BatchNorm{
		Channels: shape,
		Y:        a.Out(n), Statistics: a.Out(2 * shape.C),
		X: a.Uniform(n, 10, 18), Weight: a.In(shape.C), Bias: a.In(shape.C),
		Epsilon: 0.01,
	}
	backward := plan.BatchNormGrad{
		Channels:      shape,
		VariableGrads: a.Out(2 * shape.C),
		YGrad:         a.In(n), X: forward.X, Weight: forward.Weight, Statistics: forward.Statistics,
		Epsilon: forward.Epsilon,
	}
	backward.XGrad = backward.X
	if fused {
		forward.Shortcut, forward.ReLU = a.In(n), true
		backward.Activated, backward.XGrad = a.In(n), backward.YGrad
	}
	return []plan.Op{forward, backward}
}

func layerNorms() []Case {
	var cases []Case
	for i, shape := range []struct{ rows, width int }{{1, 1}, {3, 7}, {130, 64}, {4, 531}, {5, 200}, {2, 1100}} {
		build := func(a *Arena) []plan.Op {
			n := shape.rows * shape.width
			forward := plan.LayerNorm{
				Y: a.Out(n), X: a.Uniform(n, 10, 18), Weight: a.In(shape.width),
				Rows: shape.rows, Width: shape.width, Epsilon: 0.01,
			}
			if i%2 == 1 {
				forward.Bias = a.In(shape.width)
			}
			backward := plan.LayerNormGrad{
				XGrad: a.Out(n), WeightGrads: a.Out(n), YGrad: a.In(n), X: forward.X, Weight: forward.Weight,
				Rows: shape.rows, Width: shape.width, Epsilon: forward.Epsilon,
			}
			return []plan.Op{forward, backward}
		}
		cases = append(cases, Case{Name: fmt.Sprint("layer-norm ", shape), Tolerance: 1e-5, BuildOps: build})
	}
	return cases
}
