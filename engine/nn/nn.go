// Package nn has layers and losses, as Gorgonia ops with symbolic gradients.
// They mix freely with stock Gorgonia ops.
//
// Layers with weights are numbered as they are made, and their weights carry
// PyTorch's names and layouts: layers.0.weight, layers.0.bias and so on. Weights
// start as truncated normal values with sigma 1/sqrt(fan-in), drawn from the
// job's seed, and biases as zero. [Net.Scope], [Net.WithInit] and [Net.WithoutBias]
// change those defaults.
package nn

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/trace"
	"github.com/trainer/trainer/internal/plan"
)

// A Net makes the layers of one model. The engine hands one to each call of a
// model function. After a mistake, such as a wrong shape, layers return nil and
// the engine reports the first cause, so a model need not check each layer.
type Net trace.Builder

func (n *Net) builder() *trace.Builder { return (*trace.Builder)(n).Root() }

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

// Residual returns the layer that adds its input to the output of a Sequence.
func (n *Net) Residual(layers ...Layer) Layer {
	return func(x *gorgonia.Node) *gorgonia.Node {
		y := Sequence(layers...)(x)
		n.requireSameShape("a residual sum", x, y)
		return n.builder().Map(plan.Add, x, y)
	}
}

// Add returns x + y. It joins the two paths of a residual block whose shortcut has layers too.
// y has the shape of x, or that of its last dimensions, and is then added to each example.
func (n *Net) Add(x, y *gorgonia.Node) *gorgonia.Node {
	b := n.builder()
	if !b.Usable(x, y) {
		return nil
	}
	whole, part := []int(x.Shape()), []int(y.Shape())
	if !slices.Equal(whole[max(0, len(whole)-len(part)):], part) {
		b.Fail(fmt.Errorf("a sum needs a second shape that equals the first or its end, but got %v and %v", whole, part))
	}
	return b.Map(plan.Add, x, y)
}

// Frozen is a Sequence whose variables keep their starting values, which come from the seed
// or from Job.Init. A batch norm in it uses its running averages in training too. It freezes
// every variable that its output depends on, other than through its input.
func (n *Net) Frozen(layers ...Layer) Layer {
	return func(x *gorgonia.Node) *gorgonia.Node {
		y := Sequence(layers...)(x)
		n.builder().Freeze(x, y)
		return y
	}
}

// Named returns a layer that passes its input on unchanged. A hook can read that input under
// the name, with Run.Value. The device keeps it after every batch, whether or not a hook asks.
func (n *Net) Named(name string) Layer {
	return func(x *gorgonia.Node) *gorgonia.Node {
		n.builder().Name(name, x)
		return x
	}
}

// Input returns a batch of the data's input with that name. The x that a model is given is
// the first input. Data that does not name its inputs has one, called "input".
func (n *Net) Input(name string) *gorgonia.Node { return n.builder().Input(name) }

// ByMode returns the first node in training, and the second in predictions and scores.
// They must have the same shape. Dropout and BatchNorm need no such help.
func (n *Net) ByMode(training, evaluation *gorgonia.Node) *gorgonia.Node {
	return n.builder().ByMode(training, evaluation)
}

// Use is for a model that makes its own Gorgonia graph. It names the nodes that
// take the batch and its targets, which need the sizes of x and y but not their
// shapes. If weights are given, the graph's other variables keep their values,
// and so do its layers.
func (n *Net) Use(input, target *gorgonia.Node, weights ...*gorgonia.Node) {
	n.builder().Use(input, target, weights)
}

// requireSameShape stops a mistake from being broadcast into a result.
func (n *Net) requireSameShape(what string, x, y *gorgonia.Node) {
	b := n.builder()
	if b.Usable(x, y) && !slices.Equal(x.Shape(), y.Shape()) {
		b.Fail(fmt.Errorf("%s needs two equal shapes, but got %v and %v", what, []int(x.Shape()), []int(y.Shape())))
	}
}
