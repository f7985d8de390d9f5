package executor

import (
	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// A batch's gradient is clipped on the device, at the end of its backward pass. So the host
// never waits for the norm, and whatever takes the gradient next needs to know nothing of
// clipping. No part of a clipped gradient is final before that, so it has no early buckets.

// clipEpsilon is what PyTorch's clip_grad_norm_ adds to the norm.
const clipEpsilon = 1e-6

// trainedGradient returns the gradient without the statistics of the running averages.
func (e *Executor) trainedGradient() plan.Buffer {
	end := 0
	for _, span := range e.Spec.Spans(0, e.Spec.Weights) {
		if span.Role == graph.Trained {
			end = span.To
		}
	}
	return part(e.memory.gradient, 0, end)
}

// clippingOps returns the ops that scale some gradients alike, so that the norm of them
// all is at most limit. A gradient may be empty.
func clippingOps(unit *compile.Unit, limit float64, gradients ...plan.Buffer) []plan.Op {
	blocks := 0
	for _, gradient := range gradients {
		blocks += plan.SquaresBlocks(gradient.Len)
	}
	sums := unit.Reserve(blocks)
	factor := unit.Reserve(1)

	var measure, scale []plan.Op
	first := 0
	for _, gradient := range gradients {
		if gradient.Len == 0 {
			continue
		}
		end := first + plan.SquaresBlocks(gradient.Len)
		measure = append(measure, plan.SumSquares{Out: part(sums, first, end), X: gradient})
		first = end
		everywhere := []plan.Axis{{Size: gradient.Len, StrideA: 1}}
		scale = append(scale, plan.Map{Func: plan.Mul, Out: gradient, A: gradient, B: factor, Axes: everywhere})
	}

	// The factor is limit / max(norm + epsilon, limit), which is exactly 1 for a small norm.
	most := unit.Constant(float32(limit))
	ops := append(measure,
		plan.Reduce{Func: plan.Add, Out: factor, X: sums, Outer: 1, N: blocks, Inner: 1, Scale: 1},
		plan.Elementwise(plan.Sqrt, factor, factor, plan.Buffer{}),
		plan.Elementwise(plan.Add, factor, factor, unit.Constant(clipEpsilon)),
		plan.Elementwise(plan.Max, factor, factor, most),
		plan.Elementwise(plan.Div, factor, most, factor))
	return append(ops, scale...)
}
