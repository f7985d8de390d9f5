package trace

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/internal/dense"
	"github.com/trainer/trainer/internal/graph"
	"github.com/trainer/trainer/internal/plan"
)

// A lowering translates Gorgonia nodes, walking down from the roots because
// gorgonia.Grad leaves dead nodes behind.
type lowering struct {
	graph.Builder
	done      map[*gorgonia.Node]*graph.Node
	variables []*gorgonia.Node
}

func inputsOf(n *gorgonia.Node) (in []*gorgonia.Node) {
	if n.Op() == nil || n.Op().Arity() == 0 {
		return nil
	}
	for from := n.Graph().From(n.ID()); from.Next(); {
		in = append(in, from.Node().(*gorgonia.Node))
	}
	return in
}

func (l *lowering) lower(n *gorgonia.Node) *graph.Node {
	if lowered := l.done[n]; lowered != nil {
		return lowered
	}
	var in []*graph.Node
	for _, child := range inputsOf(n) {
		in = append(in, l.lower(child))
	}
	if l.Err != nil {
		return l.Scalar(0)
	}
	lowered, err := l.translate(n, in)
	if err = errors.Join(err, l.Err); err != nil {
		l.Err = fmt.Errorf("node %q: %w", n.Name(), err)
		return l.Scalar(0)
	}
	l.done[n] = lowered
	return lowered
}

func (l *lowering) translate(n *gorgonia.Node, in []*graph.Node) (*graph.Node, error) {
	if dtype := n.Dtype(); dtype != tensor.Float32 {
		return nil, fmt.Errorf("its type is %v, and only float32 is supported", dtype)
	}
	switch op := n.Op().(type) {
	case nil:
		l.variables = append(l.variables, n)
		return l.Node(graph.Op{Kind: graph.Param, Name: n.Name(), Dims: n.Shape()}), nil
	case *ownOp:
		return l.Node(op.Op, in...), nil
	case interface{ Value() gorgonia.Value }:
		values, err := dense.Float32s(op.Value())
		return l.Node(graph.Op{Kind: graph.Const, Dims: n.Shape(), Values: slices.Clone(values)}), err
	}
	if n.Op().String() == "+ false" {
		return l.Map(plan.Add, in...), nil
	}
	return nil, fmt.Errorf("the op %v (%T) is not supported", n.Op(), n.Op())
}
