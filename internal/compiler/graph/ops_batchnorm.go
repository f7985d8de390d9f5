package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

const (
	// BatchNorm gives each channel of x[n c ...] mean 0 and variance 1, by the batch's own
	// statistics and Epsilon. It then multiplies by weight[c] and adds bias[c].
	BatchNorm Kind = "batch_norm"
	// BatchStatistics takes the same inputs, and gives the means and the biased variances, as [2 c].
	BatchStatistics Kind = "batch_statistics"
	// BatchNormGrad takes (gradient, x, weight, statistics), and gives the gradient by x.
	BatchNormGrad Kind = "batch_norm_grad"
	// BatchNormVariableGrads takes the same, and gives the gradients by the weight and the bias, as [2 c].
	BatchNormVariableGrads Kind = "batch_norm_variable_grads"
)

func init() {
	definePair(Row{
		Kind:       BatchNorm,
		Inputs:     3,
		Attributes: []string{"epsilon"},
		Shape:      batchNormShape,
		Gradient:   batchNormGradient,
		Export:     exportBatchNorm,
		AxisAfter:  func(_ *Node, input, axis int) (int, bool) { return 1, input > 0 || axis == 1 },
		Kernel:     batchNormKernel,
		SecondKind: BatchStatistics,
		Examples: []Example{
			{Op{Kind: BatchNorm, Epsilon: 1e-5}, [][]int{{3, 2, 3, 3}, {2}, {2}}},
			{Op{Kind: BatchNorm, Epsilon: 0.1}, [][]int{{5, 3}, {3}, {3}}},
		},
	}, twoForEachChannel)
	definePair(Row{
		Kind:       BatchNormGrad,
		Inputs:     4,
		Attributes: []string{"epsilon"},
		Shape:      batchNormGradShape,
		Backward:   true,
		Kernel:     batchNormGradKernel,
		SecondKind: BatchNormVariableGrads,
	}, twoForEachChannel)
}

func twoForEachChannel(x []int) []int { return []int{2, x[1]} }

func batchNormShape(op Op, in [][]int) ([]int, error) {
	x, weight, bias := in[0], in[1], in[2]
	if len(x) < 2 || !slices.Equal(weight, x[1:2]) || !slices.Equal(bias, weight) {
		return nil, errors.New("the input must be [batch channels ...], and the weight and the bias [channels]")
	}
	return x, checkEpsilon(op.Epsilon)
}

func checkEpsilon(epsilon float32) error {
	if !(epsilon >= 0 && epsilon <= 1) {
		return fmt.Errorf("epsilon must be from 0 to 1, not %g", epsilon)
	}
	return nil
}

func batchNormGradShape(op Op, in [][]int) ([]int, error) {
	gradient, x, weight, statistics := in[0], in[1], in[2], in[3]
	result, err := batchNormShape(op, [][]int{x, weight, weight})
	if err != nil {
		return nil, err
	}
	if !slices.Equal(statistics, twoForEachChannel(x)) {
		return nil, errors.New("the statistics must be [2 channels]")
	}
	return x, checkGradient(gradient, result)
}

func batchNormGradient(b *Builder, n, g *Node) []*Node {
	x, weight := n.In[0], n.In[1]
	apply := func(kind Kind, in ...*Node) *Node { return b.Node(Op{Kind: kind, Epsilon: n.Epsilon}, in...) }
	statistics := apply(BatchStatistics, n.In...)
	both := apply(BatchNormVariableGrads, g, x, weight, statistics)
	return []*Node{apply(BatchNormGrad, g, x, weight, statistics), b.RowOf(both, 0), b.RowOf(both, 1)}
}

func exportBatchNorm(e Exporter, op Op, in []string) string {
	const sameSize, theRest = 0, -1 // These are what ONNX's Reshape takes.
	x := e.Op("Reshape", []string{in[0], e.Ints(sameSize, sameSize, theRest)})
	weight := e.Op("Unsqueeze", []string{in[1], e.Ints(1)})
	bias := e.Op("Unsqueeze", []string{in[2], e.Ints(1)})
	scaled := e.Op("Mul", []string{exportNormalized(e, x, op.Epsilon, 0, 2), weight})
	y := e.Op("Add", []string{scaled, bias})
	return e.Op("Reshape", []string{y, e.Op("Shape", in[:1])})
}

// exportNormalized gives x mean 0 and variance 1 over some axes.
func exportNormalized(e Exporter, x string, epsilon float32, axes ...int) string {
	mean := func(values string) string {
		return e.Op("ReduceMean", []string{values}, Attribute{Name: "axes", Ints: axes})
	}
	centred := e.Op("Sub", []string{x, mean(x)})
	variance := mean(e.Op("Mul", []string{centred, centred}))
	padded := e.Op("Add", []string{variance, e.Constant(Float32, nil, epsilon)})
	return e.Op("Div", []string{centred, e.Op("Sqrt", []string{padded})})
}

func channelsOf(x *Node) plan.Channels {
	examples, channels, pixels := Around(x.Shape, 1)
	return plan.Channels{N: examples, C: channels, Pixels: pixels}
}

func batchNormKernel(c Call) []plan.Op {
	shape := channelsOf(c.In[0])
	return []plan.Op{plan.BatchNorm{
		Channels:   shape,
		Y:          c.orTemp(c.Out, shape.Len()),
		Statistics: c.orTemp(c.Second, 2*shape.C),
		X:          c.Input(0), Weight: c.Input(1), Bias: c.Input(2),
		Epsilon:  c.Epsilon,
		Shortcut: c.Shortcut,
		ReLU:     c.Activation == plan.ReLU,
	}}
}

func batchNormGradKernel(c Call) []plan.Op {
	shape := channelsOf(c.In[0])
	return []plan.Op{plan.BatchNormGrad{
		Channels:      shape,
		XGrad:         c.orTemp(c.Out, shape.Len()),
		VariableGrads: c.orTemp(c.Second, 2*shape.C),
		YGrad:         c.Input(0), X: c.Input(1), Weight: c.Input(2), Statistics: c.Input(3),
		Activated: c.Activated,
		Epsilon:   c.Epsilon,
	}}
}
