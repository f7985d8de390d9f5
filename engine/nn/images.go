package nn

import (
	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/compiler/trace"
	"github.com/trainer/trainer/internal/plan"
)

// These layers take and give images.
const imageForm = "[batch channels height width]"

// Conv2D returns a convolution with square filters and a bias, whose input is
// padded with zeros on every side.
func (n *Net) Conv2D(filters, size, stride, padding int) Layer {
	op := graph.Op{Kind: graph.Conv, Window: graph.SquareWindow(size, stride, padding)}
	name := n.layerName()
	var variables []*gorgonia.Node
	return func(x *gorgonia.Node) *gorgonia.Node {
		if !n.hasRank(name, x, 4, imageForm) {
			return nil
		}
		if variables == nil {
			channels := x.Shape()[1]
			weight := graph.Weight{Name: name + ".weight", Shape: []int{filters, channels, size, size}}
			variables = append(variables, n.weight(x, weight, channels*size*size))
			variables = append(variables, n.bias(x, name+".bias", filters)...)
		}
		return n.apply(name, op, x, variables...)
	}
}

// MaxPool2D returns the layer that takes the maximum of each square window.
func (n *Net) MaxPool2D(size, stride int) Layer { return n.pool(graph.MaxPool, size, stride) }

// AveragePool2D returns the layer that takes the mean of each square window.
func (n *Net) AveragePool2D(size, stride int) Layer { return n.pool(graph.AveragePool, size, stride) }

// GlobalAveragePool2D is the Layer that takes the mean of each channel. It gives [batch, channels].
func (n *Net) GlobalAveragePool2D(x *gorgonia.Node) *gorgonia.Node {
	if !n.hasRank("GlobalAveragePool2D", x, 4, imageForm) {
		return nil
	}
	b := n.builder()
	examples, channels, pixels := graph.Around(x.Shape(), 1)
	sums := b.Sum(b.Reshape(x, examples, channels, pixels), 2)
	return b.Map(plan.Div, sums, trace.Constant(float32(pixels)))
}

func (n *Net) pool(kind graph.Kind, size, stride int) Layer {
	return func(x *gorgonia.Node) *gorgonia.Node {
		return n.builder().Apply(graph.Op{Kind: kind, Window: graph.SquareWindow(size, stride, 0)}, x)
	}
}
