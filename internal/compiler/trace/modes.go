package trace

import (
	"fmt"
	"hash"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// A modalOp is a Gorgonia op that lowers to one thing in the training graph and to another
// in the evaluation graph. It has no row, since no lowered graph holds it.
type modalOp struct {
	// ownOp gives it the type and shape of its first input.
	*ownOp
	name  string
	lower func(l *lowering, n *gorgonia.Node) (*graph.Node, error)
}

func (o *modalOp) String() string        { return o.name }
func (o *modalOp) WriteHash(h hash.Hash) { _, _ = fmt.Fprintln(h, o.name) }
func (o *modalOp) Hashcode() uint32      { return hashOf(o) }

func (o *modalOp) Do(...gorgonia.Value) (gorgonia.Value, error) {
	return nil, fmt.Errorf("%v cannot run on Gorgonia's machines", o)
}

func (o *modalOp) SymDiff(gorgonia.Nodes, *gorgonia.Node, *gorgonia.Node) (gorgonia.Nodes, error) {
	return nil, fmt.Errorf("gorgonia.Grad cannot differentiate %v, and a model need not call it", o)
}

// applyModal adds op, which takes the inputs and gives the shape that another op does.
func (b *Builder) applyModal(op *modalOp, like graph.Op, in ...*gorgonia.Node) *gorgonia.Node {
	var err error
	op.ownOp, err = newOwnOp(like, 0, in)
	if err != nil {
		b.Fail(fmt.Errorf("%s needs float32 inputs", op.name))
		return nil
	}
	n, err := gorgonia.ApplyOp(op, in...)
	b.Fail(err)
	return n
}

// ByMode returns a node that is the first of these in the training graph, and the second in
// the evaluation graph.
func (b *Builder) ByMode(training, evaluation *gorgonia.Node) *gorgonia.Node {
	if !b.InJob("ByMode", training, evaluation) {
		return nil
	}
	first, second := []int(training.Shape()), []int(evaluation.Shape())
	if !slices.Equal(first, second) {
		b.Fail(fmt.Errorf("ByMode needs two equal shapes, but got %v and %v", first, second))
		return nil
	}
	choose := func(l *lowering, _ *gorgonia.Node) (*graph.Node, error) {
		l.modesDiffer = true
		if l.evaluating {
			return l.lower(evaluation), nil
		}
		return l.lower(training), nil
	}
	return b.applyModal(&modalOp{name: "ByMode", lower: choose}, graph.Op{Kind: graph.Map, Func: plan.Add}, training, evaluation)
}

// hasDropoutMissingFrom reports whether l has lowered a dropout that the other has not.
func (l *lowering) hasDropoutMissingFrom(other *lowering) bool {
	return slices.ContainsFunc(l.dropouts, func(n *gorgonia.Node) bool { return other.done[n] == nil })
}
