package trace

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
)

// A Value is a node of the training graph that the model has named, so that hooks can read it.
type Value struct {
	Name string
	Node *graph.Node
}

// A namedNode is a Value before it is lowered.
type namedNode struct {
	name string
	node *gorgonia.Node
}

// Name makes x a Value of the model.
func (b *Builder) Name(name string, x *gorgonia.Node) {
	if !b.InJob("Named", x) {
		return
	}
	switch {
	case slices.ContainsFunc(b.named, func(n namedNode) bool { return n.name == name }):
		b.Fail(fmt.Errorf("two values are named %q", name))
	case TypeOf(x) != graph.Float32:
		b.Fail(fmt.Errorf("the value named %q holds integers, and only float32 values can be named", name))
	default:
		b.named = append(b.named, namedNode{name, x})
	}
}

// lowerValues comes after the loss and the output are lowered, so that naming a value
// changes nothing in those.
func (b *Builder) lowerValues(training *lowering) []Value {
	var values []Value
	for _, named := range b.named {
		values = append(values, Value{Name: named.name, Node: training.lower(named.node)})
	}
	return values
}

// TrainingRoots returns the loss, the output and the named values.
func (t *Traced) TrainingRoots() []*graph.Node {
	roots := []*graph.Node{t.Loss, t.Output}
	for _, value := range t.Values {
		roots = append(roots, value.Node)
	}
	return roots
}
