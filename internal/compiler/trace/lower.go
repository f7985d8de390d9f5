package trace

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/dense"
)

// A lowering translates Gorgonia nodes. It walks down from the roots, because a
// graph may hold nodes that nothing uses.
type lowering struct {
	graph.Builder
	done     map[*gorgonia.Node]*graph.Node
	dropouts []*gorgonia.Node // These have been met so far.
	blamed   bool             // Err already says which node it is about.
	warnings []string

	// table is set for the model of a training job. Elsewhere, done or around supplies
	// every variable, and all tensors are float32.
	table *table
	// evaluating says that this is the evaluation graph. modesDiffer says that an op
	// has been met that depends on that.
	evaluating, modesDiffer bool

	// name, if set, says what errors call a node.
	name func(*gorgonia.Node) string
	// around, if set, is called for every use of a node, and may call once.
	around func(*gorgonia.Node) *graph.Node
}

func inputsOf(n *gorgonia.Node) []*gorgonia.Node {
	if n.Op() == nil || n.Op().Arity() == 0 {
		return nil
	}
	var in []*gorgonia.Node
	edges := n.Graph().From(n.ID())
	for edges.Next() {
		in = append(in, edges.Node().(*gorgonia.Node))
	}
	return in
}

// lower returns the lowered form of n, which has the same shape.
func (l *lowering) lower(n *gorgonia.Node) *graph.Node {
	if l.around != nil {
		return l.around(n)
	}
	return l.once(n)
}

// once translates n unless that has been done.
func (l *lowering) once(n *gorgonia.Node) *graph.Node {
	if l.done[n] == nil && l.Err == nil {
		lowered, err := l.translate(n)
		if l.Err == nil {
			l.Err = err
		}
		if l.Err == nil {
			l.done[n] = l.Reshape(lowered, n.Shape()...)
		}
		l.blame(n)
	}
	if l.Err != nil {
		return l.Scalar(0)
	}
	return l.done[n]
}

// blame makes a new error say that it is about n.
func (l *lowering) blame(n *gorgonia.Node) {
	if l.Err == nil || l.blamed {
		return
	}
	l.blamed = true
	switch {
	case l.name != nil:
		l.Err = fmt.Errorf("node %q: %w", l.name(n), l.Err)
	case GivenName(n) != "":
		l.Err = fmt.Errorf("node %q: %w", GivenName(n), l.Err)
	case errors.Is(l.Err, errUnsupported):
		// The error names the op, and there is no more to say about the node.
	default:
		l.Err = fmt.Errorf("the result of %s, of shape %v: %w", writtenName(n), []int(n.Shape()), l.Err)
	}
}

func (l *lowering) translate(n *gorgonia.Node) (*graph.Node, error) {
	if n.Type() == nil { // It is a statement, such as gorgonia.Set.
		return nil, unsupported(n)
	}
	if err := l.checkType(n); err != nil {
		return nil, err
	}
	if n.Op() == nil {
		return l.variable(n)
	}
	if IsConstant(n) {
		return l.constant(n)
	}
	switch op := n.Op().(type) {
	case *modalOp:
		return op.lower(l, n)
	case *ownOp:
		return l.own(n, op), nil
	}
	return l.stock(n)
}

func (l *lowering) checkType(n *gorgonia.Node) error {
	dtype := n.Dtype()
	switch {
	case dtype == tensor.Float32, dense.IsInteger(dtype) && l.table != nil:
		return nil
	case dtype == tensor.Bool && stockType(n) == "elemBinOp":
		return errors.New("its type is bool, and only float32 is supported: pass true as retSame")
	}
	return fmt.Errorf("its type is %v, and only float32 is supported", dtype)
}

func (l *lowering) own(n *gorgonia.Node, op *ownOp) *graph.Node {
	if op.IsLookup() && l.table != nil {
		return l.lookup(n, op)
	}
	var in []*graph.Node
	for i, child := range inputsOf(n) {
		in = append(in, l.Reshape(l.lower(child), op.In[i].Shape...))
	}
	if op.Kind == graph.Dropout && op.Site < 0 {
		return l.dropout(n, op.Rate, in[0])
	}
	return l.Node(op.Op, in...)
}

func (l *lowering) constant(n *gorgonia.Node) (*graph.Node, error) {
	if n.Value() == nil {
		return nil, errors.New("it is not an input, the target or a weight, and has no value")
	}
	words, err := dense.Words(n.Value())
	if err != nil {
		return nil, err
	}
	return l.Node(graph.Op{Kind: graph.Const, Dims: n.Shape(), Holds: TypeOf(n), Values: slices.Clone(words)}), nil
}

// dropout gives each use its own site, and so its own masks.
func (l *lowering) dropout(n *gorgonia.Node, rate float32, x *graph.Node) *graph.Node {
	l.dropouts = append(l.dropouts, n)
	return l.Node(graph.Op{Kind: graph.Dropout, Rate: rate, Site: len(l.dropouts)}, x)
}
