package graph

import (
	"errors"
	"math"
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

const (
	// CrossEntropy is the mean loss of logits[rows classes] against targets of the same shape.
	// If it is Clipped it believes no probability below 1e-4, and its mean is over all elements.
	CrossEntropy Kind = "cross_entropy"
	// LabelCrossEntropy is the mean loss of logits[rows classes] against int32 labels[rows].
	// The mean leaves out each row whose label is plan.IgnoredLabel.
	LabelCrossEntropy Kind = "label_cross_entropy"
	// These take the inputs of a loss, and give its derivative by the logits.
	CrossEntropyGrad      Kind = "cross_entropy_grad"
	LabelCrossEntropyGrad Kind = "label_cross_entropy_grad"
)

// clipLogFloor is the logarithm of 1e-4.
const clipLogFloor = -4 * math.Ln10

func init() {
	defineLoss(Row{
		Kind:       CrossEntropy,
		Inputs:     2,
		Attributes: []string{"clipped"},
		Shape:      crossEntropyShape,
		Gradient: func(b *Builder, n, g *Node) []*Node {
			return []*Node{logitsGradient(b, n, g), targetsGradient(b, n, g)}
		},
		Export:     exportCrossEntropy,
		Kernel:     crossEntropyKernel,
		SecondKind: CrossEntropyGrad,
		Examples: []Example{
			{Op{Kind: CrossEntropy}, [][]int{{3, 4}, {3, 4}}},
			{Op{Kind: CrossEntropy, Clipped: true}, [][]int{{3, 4}, {3, 4}}},
		},
	})
	defineLoss(Row{
		Kind:       LabelCrossEntropy,
		Inputs:     2,
		Shape:      labelCrossEntropyShape,
		IndexLimit: func(n *Node) int { return n.In[0].Shape[1] },
		Gradient:   func(b *Builder, n, g *Node) []*Node { return []*Node{logitsGradient(b, n, g), nil} },
		Export: func(e Exporter, _ Op, in []string) string {
			return e.Op("SoftmaxCrossEntropyLoss", in, Attribute{Name: "ignore_index", Int: plan.IgnoredLabel})
		},
		Kernel:     labelCrossEntropyKernel,
		SecondKind: LabelCrossEntropyGrad,
		Examples:   []Example{{Op{Kind: LabelCrossEntropy}, [][]int{{5, 4}, {5}}}},
	})
}

// defineLoss defines a loss and its derivative, which has the shape of the logits.
func defineLoss(loss Row) { definePair(loss, slices.Clone) }

func crossEntropyShape(_ Op, in [][]int) ([]int, error) {
	if len(in[0]) != 2 || !slices.Equal(in[0], in[1]) {
		return nil, errors.New("logits and targets must both be [batch classes]")
	}
	return nil, nil
}

func labelCrossEntropyShape(_ Op, in [][]int) ([]int, error) {
	if len(in[0]) != 2 || !slices.Equal(in[0][:1], in[1]) {
		return nil, errors.New("logits must be [batch classes], and labels [batch]")
	}
	return nil, nil
}

func logitsGradient(b *Builder, n, g *Node) *Node {
	derivative := b.Node(Op{Kind: n.Kind.Row().SecondKind, Clipped: n.Clipped}, n.In...)
	return b.Map(plan.Mul, derivative, g)
}

// targetsGradient matters only where a model computes its own targets.
func targetsGradient(b *Builder, n, g *Node) *Node {
	logProbabilities := b.Node(Op{Kind: LogSoftmax, Axis: 1}, n.In[0])
	if n.Clipped {
		logProbabilities = b.Map(plan.Max, logProbabilities, b.Scalar(clipLogFloor))
	}
	share := b.Map(plan.Div, g, b.Scalar(-float32(lossDivisor(n))))
	return b.Map(plan.Mul, logProbabilities, share)
}

// lossDivisor is the number by which the sum of the rows' losses is divided.
func lossDivisor(n *Node) int {
	logits := n.In[0]
	if n.Clipped {
		return logits.Len()
	}
	return logits.Shape[0]
}

func exportCrossEntropy(e Exporter, op Op, in []string) string {
	logProbabilities := e.Op("LogSoftmax", in[:1], Attribute{Name: "axis", Int: 1})
	if op.Clipped {
		logProbabilities = e.Op("Max", []string{logProbabilities, e.Constant(Float32, nil, clipLogFloor)})
	}
	terms := e.Op("Mul", []string{logProbabilities, in[1]})
	if !op.Clipped {
		terms = e.Op("ReduceSum", []string{terms, e.Ints(1)})
	}
	mean := e.Op("ReduceMean", []string{terms}, dropAxes)
	return e.Op("Neg", []string{mean})
}

// labelCrossEntropyKernel takes the mean over every row, and then corrects it for those that are ignored.
func labelCrossEntropyKernel(c Call) []plan.Op {
	share := c.Temp(1)
	ops := append(crossEntropyKernel(c), plan.LabelShare{Out: share, Labels: c.Input(1)})
	for _, result := range []plan.Buffer{c.Out, c.Second} {
		if result.Len > 0 {
			axes := []plan.Axis{{Size: result.Len, StrideA: 1}}
			ops = append(ops, plan.Map{Out: result, A: result, B: share, Func: plan.Mul, Axes: axes})
		}
	}
	return ops
}

func crossEntropyKernel(c Call) []plan.Op {
	logits := c.In[0]
	rows := logits.Shape[0]
	byRow := plan.CrossEntropy{
		Losses:   c.Temp(rows),
		Grad:     c.Second,
		Logits:   c.Input(0),
		Rows:     rows,
		Classes:  logits.Shape[1],
		LogFloor: float32(math.Inf(-1)),
		Scale:    1 / float32(lossDivisor(c.Node)),
	}
	if c.In[1].Type == Int32 {
		byRow.Labels = c.Input(1)
	} else {
		byRow.Targets = c.Input(1)
	}
	if c.Clipped {
		byRow.LogFloor = clipLogFloor
	}
	if c.Second.Len == 0 {
		byRow.Grad = c.Temp(logits.Len())
	}
	if c.Out.Len == 0 {
		return []plan.Op{byRow}
	}
	mean := plan.Reduce{Out: c.Out, X: byRow.Losses, Outer: 1, N: rows, Inner: 1, Func: plan.Add, Scale: byRow.Scale}
	return []plan.Op{byRow, mean}
}
