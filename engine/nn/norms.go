package nn

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/compiler/trace"
	"github.com/trainer/trainer/internal/plan"
)

// These are PyTorch's defaults.
const (
	normEpsilon   = 1e-5
	batchNormRate = 0.1
)

// normVariables returns a function that gives a norm's weight, which starts at 1, and any bias.
// Both have one value for each place along an axis of x. They are made at the first call.
func (n *Net) normVariables(name string, withBias bool) func(x *gorgonia.Node, axis int) []*gorgonia.Node {
	b := n.builder()
	var variables []*gorgonia.Node
	return func(x *gorgonia.Node, axis int) []*gorgonia.Node {
		shape := []int(x.Shape())
		size := shape[axis : axis+1]
		if variables == nil {
			variables = append(variables, b.Weight(x, graph.Weight{Name: name + ".weight", Shape: size}, trace.Filled(1)))
			if withBias {
				variables = append(variables, b.Weight(x, graph.Weight{Name: name + ".bias", Shape: size}, trace.Filled(0)))
			}
		}
		if b.Usable(variables...) && variables[0].Shape()[0] != size[0] {
			const format = "%s is applied to sizes %d and %d: make a layer for each, since a weight of shape %v does not fit shape %v"
			b.Fail(fmt.Errorf(format, name, variables[0].Shape()[0], size[0], []int(variables[0].Shape()), shape))
		}
		return variables
	}
}

// LayerNorm returns a layer that gives the last dimension mean 0 and variance 1,
// with an epsilon of 1e-5, and then scales it by a weight that starts at 1 and adds a bias.
//
// It is one kernel if the Net comes from Scope, WithInit or WithoutBias. Otherwise it is made of
// simpler ops, which are slower, so that it keeps the results and checkpoints of the first release.
func (n *Net) LayerNorm() Layer {
	b := n.builder()
	name := n.layerName()
	scope, scoped := (*trace.Builder)(n).Scope()
	variablesFor := n.normVariables(name, !scope.NoBias)
	return func(x *gorgonia.Node) *gorgonia.Node {
		if !b.Usable(x) {
			return nil
		}
		shape := []int(x.Shape())
		last := len(shape) - 1
		if last < 0 {
			b.Fail(fmt.Errorf("%s needs [batch ... width], but got a scalar", name))
			return nil
		}
		variables := variablesFor(x, last)
		if scoped {
			return n.apply(name, graph.Op{Kind: graph.LayerNorm, Epsilon: normEpsilon}, x, variables...)
		}
		mean := func(values *gorgonia.Node) *gorgonia.Node {
			sums := b.Reshape(b.Sum(values, last), graph.Resized(shape, last, 1)...)
			return b.Map(plan.Div, sums, trace.Constant(float32(shape[last])))
		}
		centred := b.Map(plan.Sub, x, mean(x))
		variance := mean(b.Map(plan.Mul, centred, centred))
		deviation := b.Map(plan.Sqrt, b.Map(plan.Add, variance, trace.Constant(normEpsilon)))
		scaled := b.Map(plan.Mul, b.Map(plan.Div, centred, deviation), variables[0])
		return b.Map(plan.Add, scaled, variables[1])
	}
}

// BatchNorm returns a layer for [batch, channels, ...] that gives each channel mean 0 and
// variance 1, and then scales it by a weight that starts at 1 and adds a bias.
//
// Training uses each batch's own statistics. Predictions and scores use their running
// averages, which are saved as running_mean and running_var. As in PyTorch, each step
// replaces a tenth of those, and epsilon is 1e-5. A step of several batches, or a layer
// that is applied several times, contributes the mean of its statistics.
func (n *Net) BatchNorm() Layer {
	b := n.builder()
	norm := trace.BatchNorm{Name: n.layerName(), Rate: batchNormRate, Epsilon: normEpsilon}
	variablesFor := n.normVariables(norm.Name, true)
	return func(x *gorgonia.Node) *gorgonia.Node {
		if b.Usable(x) && len(x.Shape()) < 2 {
			b.Fail(fmt.Errorf("%s needs [batch channels ...], but got shape %v", norm.Name, []int(x.Shape())))
		}
		if !b.Usable() {
			return nil
		}
		variables := variablesFor(x, 1)
		return b.Normalize(norm, x, variables[0], variables[1])
	}
}
