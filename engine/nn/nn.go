// Package nn has layers and losses, as Gorgonia ops with symbolic gradients.
// They mix freely with stock Gorgonia ops.
//
// Layers with weights are numbered as they are made, and their weights carry
// PyTorch's names and layouts: layers.0.weight, layers.0.bias and so on. Weights
// start as truncated normal values with sigma 1/sqrt(fan-in), drawn from the
// job's seed, and biases as zero.
package nn

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/engine/internal/trace"
	"github.com/trainer/trainer/internal/graph"
	"github.com/trainer/trainer/internal/plan"
)

// A Net makes the layers of one model. The engine hands one to each call of a
// model function. After a mistake, such as a wrong shape, layers return nil and
// the engine reports the first cause, so a model need not check each layer.
type Net trace.Builder

func (n *Net) builder() *trace.Builder { return (*trace.Builder)(n) }

// A Layer adds itself to the graph of x, whose first dimension is the batch.
// Applying one Layer twice shares its weights.
type Layer func(x *gorgonia.Node) *gorgonia.Node

// Sequence returns the layer that applies each of layers in turn.
func Sequence(layers ...Layer) Layer {
	return func(x *gorgonia.Node) *gorgonia.Node {
		for _, layer := range layers {
			x = layer(x)
		}
		return x
	}
}

// affine returns a layer with a weight and a bias, made when it is first applied.
// describe says what they are for an input of the given shape.
func (n *Net) affine(op graph.Op, rank int, describe func(in []int) (weight graph.Weight, init trace.Initializer, biases int)) Layer {
	b := n.builder()
	name := b.NextLayer()
	var weight, bias *gorgonia.Node
	return func(x *gorgonia.Node) *gorgonia.Node {
		if !b.Usable(x) {
			return nil
		}
		if shape := []int(x.Shape()); len(shape) != rank {
			b.Fail(fmt.Errorf("%s needs an input with %d dimensions, but got shape %v", name, rank, shape))
			return nil
		}
		if weight == nil {
			w, init, biases := describe(x.Shape())
			w.Name = name + ".weight"
			weight = b.Weight(x, w, init)
			bias = b.Weight(x, graph.Weight{Name: name + ".bias", Shape: []int{biases}}, trace.Filled(0))
		}
		return b.Apply(op, x, weight, bias)
	}
}

// Dense returns a fully connected layer from [batch, inputs] to [batch, outputs].
func (n *Net) Dense(outputs int) Layer {
	return n.affine(graph.Op{Kind: graph.MatMul}, 2, func(in []int) (graph.Weight, trace.Initializer, int) {
		return graph.Weight{Shape: []int{in[1], outputs}, Transposed: true}, trace.TruncatedNormal(in[1]), outputs
	})
}

// Flatten is a Layer that merges every dimension after the batch.
func (n *Net) Flatten(x *gorgonia.Node) *gorgonia.Node {
	if !n.builder().Usable(x) {
		return nil
	}
	shape := x.Shape()
	return n.builder().Reshape(x, shape[0], graph.Size(shape[1:]))
}

// ReLU is the Layer max(x, 0).
func (n *Net) ReLU(x *gorgonia.Node) *gorgonia.Node { return n.builder().Map(plan.ReLU, x) }

// Tanh is the Layer tanh(x).
func (n *Net) Tanh(x *gorgonia.Node) *gorgonia.Node { return n.builder().Map(plan.Tanh, x) }

// Sigmoid is the Layer 1/(1+exp(-x)).
func (n *Net) Sigmoid(x *gorgonia.Node) *gorgonia.Node { return n.builder().Map(plan.Sigmoid, x) }

// GELU is the Layer x*Phi(x), in its exact form rather than the tanh approximation.
func (n *Net) GELU(x *gorgonia.Node) *gorgonia.Node { return n.builder().Map(plan.GELU, x) }
