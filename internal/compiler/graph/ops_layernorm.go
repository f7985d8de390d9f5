package graph

import (
	"errors"
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

const (
	// LayerNorm gives the last axis of x[... width] mean 0 and variance 1, with Epsilon. It then
	// multiplies by weight[width], and adds bias[width] if there is a third input.
	LayerNorm Kind = "layer_norm"
	// These take (gradient, x, weight), and give the gradients by x and by the weight.
	LayerNormGrad       Kind = "layer_norm_grad"
	LayerNormWeightGrad Kind = "layer_norm_weight_grad"
)

func init() {
	define(Row{
		Kind:           LayerNorm,
		Inputs:         2,
		OptionalInputs: 1,
		Attributes:     []string{"epsilon"},
		Shape:          layerNormShape,
		Gradient:       layerNormGradient,
		Export:         exportLayerNorm,
		AxisAfter:      layerNormAxis,
		Kernel:         layerNormKernel,
		Examples: []Example{
			{Op{Kind: LayerNorm, Epsilon: 1e-5}, [][]int{{2, 3, 5}, {5}, {5}}},
			{Op{Kind: LayerNorm, Epsilon: 0.1}, [][]int{{3, 9}, {9}}},
		},
	})
	definePair(Row{
		Kind:       LayerNormGrad,
		Inputs:     3,
		Attributes: []string{"epsilon"},
		Shape:      layerNormGradShape,
		Backward:   true,
		Kernel:     layerNormGradKernel,
		SecondKind: LayerNormWeightGrad,
	}, func(x []int) []int { return x[len(x)-1:] })
}

func layerNormShape(op Op, in [][]int) ([]int, error) {
	x := in[0]
	for _, variable := range in[1:] {
		if len(x) == 0 || !slices.Equal(variable, x[len(x)-1:]) {
			return nil, errors.New("the weight and the bias must have the size of the input's last axis")
		}
	}
	return x, checkEpsilon(op.Epsilon)
}

func layerNormGradShape(op Op, in [][]int) ([]int, error) {
	result, err := layerNormShape(op, in[1:])
	if err != nil {
		return nil, err
	}
	return result, checkGradient(in[0], result)
}

func layerNormGradient(b *Builder, n, g *Node) []*Node {
	x, weight := n.In[0], n.In[1]
	gradients := []*Node{
		b.Node(Op{Kind: LayerNormGrad, Epsilon: n.Epsilon}, g, x, weight),
		b.Node(Op{Kind: LayerNormWeightGrad, Epsilon: n.Epsilon}, g, x, weight),
	}
	if len(n.In) == 3 {
		rows := b.Reshape(g, g.Len()/weight.Len(), weight.Len())
		gradients = append(gradients, b.SumTo(rows, weight.Shape))
	}
	return gradients
}

func exportLayerNorm(e Exporter, op Op, in []string) string {
	const lastAxis = -1
	y := e.Op("Mul", []string{exportNormalized(e, in[0], op.Epsilon, lastAxis), in[1]})
	if len(in) == 3 {
		return e.Op("Add", []string{y, in[2]})
	}
	return y
}

func layerNormAxis(n *Node, input, axis int) (int, bool) {
	last := len(n.Shape) - 1
	if input > 0 {
		return last, true
	}
	return axis, axis != last
}

func layerNormKernel(c Call) []plan.Op {
	width := c.In[1].Len()
	return []plan.Op{plan.LayerNorm{
		Y: c.Out, X: c.Input(0), Weight: c.Input(1), Bias: c.Input(2),
		Rows: c.Len() / width, Width: width,
		Epsilon: c.Epsilon,
	}}
}

func layerNormGradKernel(c Call) []plan.Op {
	values, width := c.In[0].Len(), c.In[2].Len()
	byRow := plan.LayerNormGrad{
		XGrad:       c.orTemp(c.Out, values),
		WeightGrads: c.Temp(values),
		YGrad:       c.Input(0), X: c.Input(1), Weight: c.Input(2),
		Rows: values / width, Width: width,
		Epsilon: c.Epsilon,
	}
	if c.Second.Len == 0 {
		return []plan.Op{byRow}
	}
	total := plan.Reduce{Out: c.Second, X: byRow.WeightGrads, Outer: 1, N: byRow.Rows, Inner: width, Func: plan.Add, Scale: 1}
	return []plan.Op{byRow, total}
}
