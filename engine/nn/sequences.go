package nn

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// These layers take and give sequences, which is PyTorch's batch_first.
const sequenceForm = "[batch length width]"

// A Mask says which places of a sequence each place attends to.
type Mask int

const (
	// Unmasked lets it attend to all of them.
	Unmasked Mask = iota
	// Causal lets it attend only to itself and to those before it.
	Causal
)

// Attention returns the layer of scaled dot-product attention with that many heads. It has no
// weights. Its input is [batch, length, 3*width], with each place's query, key and value end to
// end, as one Dense layer makes them. Its output is [batch, length, width].
func (n *Net) Attention(heads int, mask Mask) Layer {
	return func(x *gorgonia.Node) *gorgonia.Node {
		if mask != Unmasked && mask != Causal {
			n.builder().Fail(fmt.Errorf("the mask of attention must be Unmasked or Causal, not %d", mask))
		}
		return n.builder().Apply(graph.Op{Kind: graph.Attention, Heads: heads, Causal: mask == Causal}, x)
	}
}

// MultiHeadAttention returns a layer of self-attention, which keeps the shape [batch, length, width].
// It is Attention between two Dense layers. Its variables are those of PyTorch's MultiheadAttention:
// in_proj_weight, in_proj_bias, out_proj.weight and out_proj.bias.
func (n *Net) MultiHeadAttention(heads int, mask Mask) Layer {
	name := n.layerName()
	var layer Layer
	return func(x *gorgonia.Node) *gorgonia.Node {
		if !n.hasRank(name, x, 3, sequenceForm) {
			return nil
		}
		width := x.Shape()[2]
		if heads < 1 || width%heads != 0 {
			n.builder().Fail(fmt.Errorf("%s cannot share the width of shape %v among %d heads", name, []int(x.Shape()), heads))
		}
		if layer == nil {
			layer = Sequence(
				n.dense(name, name+".in_proj_weight", name+".in_proj_bias", 3*width),
				n.Attention(heads, mask),
				n.dense(name, name+".out_proj.weight", name+".out_proj.bias", width))
		}
		return layer(x)
	}
}

// LSTM returns a layer from [batch, length, inputs] to [batch, length, size], which is its hidden
// state after each place. Every sequence starts from a state of zeros. Its variables are those of
// PyTorch's LSTM with one layer: weight_ih_l0, weight_hh_l0, bias_ih_l0 and bias_hh_l0.
func (n *Net) LSTM(size int) Layer {
	b := n.builder()
	name := n.layerName()
	fromInput := n.dense(name, name+".weight_ih_l0", name+".bias_ih_l0", 4*size)
	fromState := n.dense(name, name+".weight_hh_l0", name+".bias_hh_l0", 4*size)
	return func(x *gorgonia.Node) *gorgonia.Node {
		if !n.hasRank(name, x, 3, sequenceForm) {
			return nil
		}
		inputs := fromInput(x)
		hidden := n.zeros(x, x.Shape()[0], 1, size)
		cell := hidden
		var outputs []*gorgonia.Node
		for _, input := range n.places(inputs) {
			gates := b.Map(plan.Add, input, fromState(hidden))
			gate := func(i int) *gorgonia.Node { return n.Slice(2, i*size, (i+1)*size)(gates) }
			admit, keep, candidate, show := n.Sigmoid(gate(0)), n.Sigmoid(gate(1)), n.Tanh(gate(2)), n.Sigmoid(gate(3))
			cell = b.Map(plan.Add, b.Map(plan.Mul, keep, cell), b.Map(plan.Mul, admit, candidate))
			hidden = b.Map(plan.Mul, show, n.Tanh(cell))
			outputs = append(outputs, hidden)
		}
		return n.Concat(1, outputs...)
	}
}

// places cuts sequences into their places, each [batch, 1, width]. The gradient of a slice is as
// large as what it was cut from, so cutting in halves keeps the backward pass from being quadratic.
func (n *Net) places(x *gorgonia.Node) []*gorgonia.Node {
	if !n.builder().Usable(x) {
		return nil
	}
	length := x.Shape()[1]
	if length == 1 {
		return []*gorgonia.Node{x}
	}
	return append(n.places(n.Slice(1, 0, length/2)(x)), n.places(n.Slice(1, length/2, length)(x))...)
}
