package nn

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
)

// Parameter returns a trained variable that belongs to no layer, like PyTorch's Parameter. Its
// name is within the Net's Scope. It starts as a weight does, with its last size as the fan-in.
//
// To tie weights, use one Parameter in several places. A language model gives the same table to
// Lookup for its input, and to Linear for its output.
func (n *Net) Parameter(name string, shape ...int) *gorgonia.Node {
	b := n.builder()
	if !b.InJob("Parameter") {
		return nil
	}
	name = n.Scope(name).layerName()
	if len(shape) == 0 {
		b.Fail(fmt.Errorf("the parameter %s needs a shape", name))
		return nil
	}
	return n.weight(b.FirstInput(), graph.Weight{Name: name, Shape: shape}, shape[len(shape)-1])
}

// Lookup returns the rows of table[rows, size] that int32 ids choose, as an Embedding does with a table of its own.
func (n *Net) Lookup(ids, table *gorgonia.Node) *gorgonia.Node {
	b := n.builder()
	if !b.InJob("Lookup", ids, table) {
		return nil
	}
	return n.apply("Lookup in "+table.Name(), graph.Op{Kind: graph.Take}, table, ids)
}

// Linear multiplies x[..., inputs] by the transpose of weight[outputs, inputs], as a Dense layer
// does with a weight of its own.
func (n *Net) Linear(x, weight *gorgonia.Node) *gorgonia.Node {
	b := n.builder()
	if !b.Usable(x, weight) {
		return nil
	}
	name := "Linear with " + weight.Name()
	shape, weightShape := []int(x.Shape()), []int(weight.Shape())
	if len(shape) < 2 || len(weightShape) != 2 || shape[len(shape)-1] != weightShape[1] {
		b.Fail(fmt.Errorf("%s needs [batch ... inputs] and [outputs inputs], but got %v and %v", name, shape, weightShape))
		return nil
	}
	return n.product(name, graph.Op{Kind: graph.MatMul, TransB: true}, x, weightShape[0], weight)
}
