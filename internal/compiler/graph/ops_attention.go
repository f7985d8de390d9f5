package graph

import (
	"fmt"
	"math"

	"github.com/trainer/trainer/internal/plan"
)

const (
	// Attention takes x[batch length 3*width], which holds each place's query, key and value, and
	// gives [batch length width]. plan.Attention defines it, with Heads and Causal.
	Attention Kind = "attention"
	// AttentionGrad takes (x, gradient), and gives the gradient by x.
	AttentionGrad Kind = "attention_grad"
)

func init() {
	define(Row{
		Kind:       Attention,
		Inputs:     1,
		Attributes: []string{"heads", "causal"},
		Shape:      attentionShape,
		Gradient: func(b *Builder, n, g *Node) []*Node {
			return []*Node{b.Node(Op{Kind: AttentionGrad, Heads: n.Heads, Causal: n.Causal}, n.In[0], g)}
		},
		Export:    exportAttention,
		AxisAfter: func(_ *Node, _, axis int) (int, bool) { return 0, axis == 0 },
		Kernel:    func(c Call) []plan.Op { return attentionKernel(c, c.Out, plan.Buffer{}) },
		Examples: []Example{
			{Op{Kind: Attention, Heads: 2, Causal: true}, [][]int{{2, 3, 12}}},
			{Op{Kind: Attention, Heads: 1}, [][]int{{1, 4, 9}}},
		},
	})
	define(Row{
		Kind:       AttentionGrad,
		Inputs:     2,
		Attributes: []string{"heads", "causal"},
		Shape:      attentionGradShape,
		Backward:   true,
		Kernel:     func(c Call) []plan.Op { return attentionKernel(c, c.Input(1), c.Out) },
	})
}

func attentionShape(op Op, in [][]int) ([]int, error) {
	x := in[0]
	if len(x) != 3 || x[2]%3 != 0 || op.Heads < 1 || x[2]/3%op.Heads != 0 {
		return nil, fmt.Errorf("the input must be [batch length 3*width], with a width that %d heads share equally", op.Heads)
	}
	return Resized(x, 2, x[2]/3), nil
}

func attentionGradShape(op Op, in [][]int) ([]int, error) {
	result, err := attentionShape(op, in)
	if err != nil {
		return nil, err
	}
	return in[0], checkGradient(in[1], result)
}

func attentionKernel(c Call, y, xGrad plan.Buffer) []plan.Op {
	shape := c.In[0].Shape
	return []plan.Op{plan.Attention{
		X: c.Input(0), Y: y, XGrad: xGrad,
		Batch: shape[0], Length: shape[1], Heads: c.Heads, Size: shape[2] / 3 / c.Heads,
		Causal: c.Causal,
	}}
}

func exportAttention(e Exporter, op Op, in []string) string {
	const sameSize, theRest = 0, -1 // These are what ONNX's Reshape takes.
	const onnxFloat = 1             // This is the number of the type in TensorProto.DataType.
	transpose := func(x string, order ...int) string {
		return e.Op("Transpose", []string{x}, Attribute{Name: "perm", Ints: order})
	}
	// Each third of all is [batch length heads size].
	all := e.Op("Reshape", []string{in[0], e.Ints(sameSize, sameSize, 3*op.Heads, theRest)})
	third := func(i int) string {
		return e.Op("Slice", []string{all, e.Ints(i * op.Heads), e.Ints((i + 1) * op.Heads), e.Ints(2)})
	}
	size := e.Op("Shape", []string{all}, Attribute{Name: "start", Int: 3})
	root := e.Op("Sqrt", []string{e.Op("Cast", []string{size}, Attribute{Name: "to", Int: onnxFloat})})
	products := e.Op("MatMul", []string{transpose(third(0), 0, 2, 1, 3), transpose(third(1), 0, 2, 3, 1)})
	scores := e.Op("Div", []string{products, root})
	if op.Causal {
		square := e.Op("Shape", []string{scores}, Attribute{Name: "start", Int: 2})
		hidden := e.Op("Expand", []string{e.Constant(Float32, nil, float32(math.Inf(-1))), square})
		aboveDiagonal := e.Op("Squeeze", []string{e.Ints(1)})
		scores = e.Op("Add", []string{scores, e.Op("Trilu", []string{hidden, aboveDiagonal})})
	}
	shares := e.Op("Softmax", []string{scores}, Attribute{Name: "axis", Int: 3})
	heads := e.Op("MatMul", []string{shares, transpose(third(2), 0, 2, 1, 3)})
	return e.Op("Reshape", []string{transpose(heads, 0, 2, 1, 3), e.Ints(sameSize, sameSize, theRest)})
}
