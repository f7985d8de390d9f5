package trace

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/dense"
)

// A field is a batch of one input, or of the targets, with the Gorgonia node that stands for it.
type field struct {
	graph.Op
	node *gorgonia.Node
}

// addFields starts a graph with a node for each input, and one for the targets.
func (b *Builder) addFields(config Config) error {
	g := gorgonia.NewGraph()
	for _, input := range config.Inputs {
		op := input.InputOp(config.Batch)
		if err := graph.CheckShape(op.Dims); err != nil {
			return err
		}
		// Gorgonia merges variables by name, so the prefix keeps the model's own apart.
		name := "trainer.input"
		if op.Name != "" {
			name += "." + op.Name
		}
		b.inputs = append(b.inputs, field{op, variable(g, name, op.Holds, op.Dims)})
	}
	op := config.Target.TargetOp(config.Batch)
	if err := graph.CheckShape(op.Dims); err != nil {
		return err
	}
	b.target = field{op, variable(g, "trainer.target", op.Holds, op.Dims)}
	return nil
}

// Input returns the node for a batch of the input with that name.
func (b *Builder) Input(name string) *gorgonia.Node {
	if !b.InJob("Input") {
		return nil
	}
	var names []string
	for _, input := range b.inputs {
		if input.InputName() == name {
			return input.node
		}
		names = append(names, input.InputName())
	}
	b.Fail(fmt.Errorf("the data has no input called %q: it has %q", name, names))
	return nil
}

// FirstInput returns the node for a batch of a job's first input.
func (b *Builder) FirstInput() *gorgonia.Node { return b.inputs[0].node }

// Use takes the user's own nodes for the first input and the targets. If it is given weights,
// the model's other variables become constants.
func (b *Builder) Use(x, y *gorgonia.Node, weights []*gorgonia.Node) {
	if !b.InJob("Use", x, y) {
		return
	}
	input, target := &b.inputs[0], &b.target
	if x.Shape().TotalSize() != graph.Size(input.Dims) || y.Shape().TotalSize() != graph.Size(target.Dims) {
		const format = "the graph's input and target are %v and %v, but a batch of the data is %v and %v"
		b.Fail(fmt.Errorf(format, x.Shape(), y.Shape(), input.node.Shape(), target.node.Shape()))
	}
	for _, n := range []*gorgonia.Node{x, y} {
		if n.Dtype() != tensor.Float32 && !dense.IsInteger(n.Dtype()) {
			b.Fail(fmt.Errorf("node %q is %v, and only float32 is supported", nameOf(n), n.Dtype()))
		}
	}
	if TypeOf(x) != input.Holds || TypeOf(y) != target.Holds {
		const format = "nodes %q and %q are %v and %v, but the data has %v and %v"
		b.Fail(fmt.Errorf(format, nameOf(x), nameOf(y), x.Dtype(), y.Dtype(), input.Holds, target.Holds))
	}
	input.node = x
	target.node = y
	b.chosen = weights
}

// newLowering starts to lower a job's model.
func (b *Builder) newLowering(variables *table) *lowering {
	l := &lowering{done: map[*gorgonia.Node]*graph.Node{}, table: variables}
	for _, f := range append([]field{b.target}, b.inputs...) {
		l.done[f.node] = l.Reshape(l.Node(f.Op), f.node.Shape()...)
	}
	return l
}
