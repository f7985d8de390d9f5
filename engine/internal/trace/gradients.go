package trace

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/graph"
	"github.com/trainer/trainer/internal/plan"
)

func (o *ownOp) DiffWRT(inputs int) []bool {
	wrt := slices.Repeat([]bool{true}, inputs)
	if o.Kind == graph.CrossEntropy {
		wrt[1] = false
	}
	return wrt
}

var activationGrads = map[plan.Func]plan.Func{
	plan.ReLU: plan.ReLUGrad, plan.Tanh: plan.TanhGrad, plan.Sigmoid: plan.SigmoidGrad,
}

// SymDiff returns the gradient of each input, given that of the output y.
func (o *ownOp) SymDiff(in gorgonia.Nodes, y, grad *gorgonia.Node) (gorgonia.Nodes, error) {
	var b Builder
	grads := o.gradients(&b, in, y, b.Reshape(grad, o.out...))
	if grads == nil {
		return nil, fmt.Errorf("%v has no gradient", o)
	}
	return grads, b.err
}

func (o *ownOp) gradients(b *Builder, in gorgonia.Nodes, y, g *gorgonia.Node) gorgonia.Nodes {
	// as is this op's attributes under another kind.
	as := func(kind graph.Kind, in ...*gorgonia.Node) *gorgonia.Node {
		op := o.Op
		op.Kind = kind
		return b.Apply(op, in...)
	}
	switch o.Kind {
	case graph.Reshape:
		return gorgonia.Nodes{b.Reshape(g, o.in[0]...)}
	case graph.Map:
		if f, ok := activationGrads[o.Func]; ok {
			return gorgonia.Nodes{b.Map(f, g, y)}
		}
		if o.Func == plan.GELU {
			return gorgonia.Nodes{b.Map(plan.GELUGrad, g, in[0])}
		}
	case graph.MatMul:
		return gorgonia.Nodes{
			b.Apply(graph.Op{Kind: graph.MatMul, TransB: true}, g, in[1]),
			b.Apply(graph.Op{Kind: graph.MatMul, TransA: true}, in[0], g),
			b.sum(g, 0),
		}
	case graph.CrossEntropy:
		return gorgonia.Nodes{b.Map(plan.Mul, as(graph.CrossEntropyGrad, in...), g), nil}
	}
	return nil
}

func (b *Builder) sum(x *gorgonia.Node, axis int) *gorgonia.Node {
	return b.Apply(graph.Op{Kind: graph.Reduce, Func: plan.Add, Axis: axis}, x)
}
