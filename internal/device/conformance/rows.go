package conformance

import (
	"fmt"
	"math/rand/v2"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
)

func init() { register(examplesOfRows) }

// examplesOfRows makes cases of the examples in the table of ops, and of their gradients.
// So a new kernel has cases as soon as its op has a row.
func examplesOfRows() []Case {
	var cases []Case
	for _, kind := range graph.Kinds() {
		for i, example := range kind.Row().Examples {
			for j, n := range nodesOf(example) {
				// The strided kernel is Map, whose own cases cover every function.
				if row := n.Kind.Row(); row.Kernel != nil && !row.Strided {
					cases = append(cases, Case{
						Name:      fmt.Sprintf("%s in example %d of %s, node %d", n.Kind, i, kind, j),
						Tolerance: 1e-5,
						BuildOps:  func(a *Arena) []plan.Op { return a.kernelOf(n) },
					})
				}
			}
		}
	}
	return cases
}

// nodesOf returns the nodes of an example and of its backward pass. The test of the table
// reports an example that cannot be built.
func nodesOf(example graph.Example) []*graph.Node {
	n, err := example.Node(rand.New(rand.NewPCG(1, 2)))
	if err != nil {
		return nil
	}
	roots := []*graph.Node{n}
	upstream := graph.Placeholder(graph.Float32, n.Shape)
	for _, gradient := range n.Kind.Row().Gradient(new(graph.Builder), n, upstream) {
		if gradient != nil {
			roots = append(roots, gradient)
		}
	}
	return graph.Sorted(roots...)
}

// kernelOf calls the kernel of a node's row. Inputs that are not constants are random.
func (a *Arena) kernelOf(n *graph.Node) []plan.Op {
	call := graph.Call{Node: n, Temp: a.Out}
	for _, in := range n.In {
		switch {
		case in.Kind != graph.Const:
			call.Inputs = append(call.Inputs, a.In(in.Len()))
		case in.Type == graph.Int32:
			call.Inputs = append(call.Inputs, a.Ints(floats.Ints(in.Values)...))
		default:
			call.Inputs = append(call.Inputs, a.Values(in.Values...))
		}
	}
	row := n.Kind.Row()
	if n.Kind != n.Kind.First() {
		call.Second = a.Out(n.Len())
	} else {
		call.Out = a.Out(n.Len())
	}
	return row.Kernel(call)
}
