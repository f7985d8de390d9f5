package nn

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/compiler/trace"
)

// Dense returns a fully connected layer from [batch, inputs] to [batch, outputs]. Given
// sequences, [batch, length, inputs], it applies the same weights at each place.
func (n *Net) Dense(outputs int) Layer {
	name := n.layerName()
	return n.dense(name, name+".weight", name+".bias", outputs)
}

// dense makes its variables when it is first applied.
func (n *Net) dense(layer, weightName, biasName string, outputs int) Layer {
	b := n.builder()
	var variables []*gorgonia.Node
	var weight graph.Weight
	return func(x *gorgonia.Node) *gorgonia.Node {
		if !b.Usable(x) {
			return nil
		}
		shape := []int(x.Shape())
		if len(shape) != 2 && len(shape) != 3 {
			const format = "%s needs an input with 2 dimensions, [batch inputs], or 3, [batch length inputs], but got shape %v"
			b.Fail(fmt.Errorf(format, layer, shape))
			return nil
		}
		inputs := shape[len(shape)-1]
		if variables == nil {
			weight = graph.Weight{Name: weightName, Shape: []int{inputs, outputs}, Transposed: true}
			variables = append(variables, n.weight(x, weight, inputs))
			variables = append(variables, n.bias(x, biasName, outputs)...)
		}
		if inputs != weight.Shape[0] {
			const format = "%s has a weight of shape %v, but got an input of shape %v: inner sizes %d and %d differ"
			b.Fail(fmt.Errorf(format, layer, weight.FileShape(), shape, inputs, weight.Shape[0]))
		}
		return n.product(layer, graph.Op{Kind: graph.MatMul}, x, outputs, variables...)
	}
}

// product applies a MatMul along the last dimension of x.
func (n *Net) product(layer string, op graph.Op, x *gorgonia.Node, outputs int, variables ...*gorgonia.Node) *gorgonia.Node {
	b := n.builder()
	shape := []int(x.Shape())
	last := len(shape) - 1
	rows := b.Reshape(x, graph.Size(shape[:last]), shape[last])
	return b.Reshape(n.apply(layer, op, rows, variables...), graph.Resized(shape, last, outputs)...)
}

// Embedding returns a layer that looks int32 ids up in a table of that many rows. The
// result has the shape of the ids, followed by size. The table starts with sigma 1. An id
// that is not from 0 to rows-1 is an error that names its example.
func (n *Net) Embedding(rows, size int) Layer {
	b := n.builder()
	name := n.layerName()
	var table *gorgonia.Node
	return func(ids *gorgonia.Node) *gorgonia.Node {
		if !b.InJob("Embedding", ids) {
			return nil
		}
		if trace.TypeOf(ids) != graph.Int32 {
			b.Fail(fmt.Errorf("the embedding %s needs int32 ids, but got %v", name, ids.Dtype()))
			return nil
		}
		if table == nil {
			table = n.weight(ids, graph.Weight{Name: name + ".weight", Shape: []int{rows, size}}, 1)
		}
		return b.Apply(graph.Op{Kind: graph.Take}, table, ids)
	}
}

// BatchMatMul multiplies each matrix of a[..., m, k] by that of b[..., k, n]. The
// leading dimensions, of which there is at least one, must be the same.
func (n *Net) BatchMatMul(a, b *gorgonia.Node) *gorgonia.Node {
	builder := n.builder()
	if !builder.Usable(a, b) {
		return nil
	}
	left, right := []int(a.Shape()), []int(b.Shape())
	leading := len(left) - 2
	if leading < 1 || len(right) != len(left) || !slices.Equal(left[:leading], right[:leading]) {
		builder.Fail(fmt.Errorf("a batched product needs [..., m, k] and [..., k, n], but got %v and %v", left, right))
		return nil
	}
	a = builder.Reshape(a, trace.AsMatrices(left)...)
	b = builder.Reshape(b, trace.AsMatrices(right)...)
	products := builder.Apply(graph.Op{Kind: graph.BatchMatMul}, a, b)
	last := leading + 1
	return builder.Reshape(products, graph.Resized(left, last, right[last])...)
}
