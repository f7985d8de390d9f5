package compile

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/trainer/trainer/internal/graph"
	"github.com/trainer/trainer/internal/plan"
)

// simplify rebuilds the graph bottom up, rewriting each node and merging equal ones.
func simplify(roots []*graph.Node) ([]*graph.Node, error) {
	s := &simplifier{known: map[string]*graph.Node{}}
	rebuilt := map[*graph.Node]*graph.Node{}
	replace := func(nodes []*graph.Node) []*graph.Node {
		nodes = slices.Clone(nodes)
		for i, n := range nodes {
			nodes[i] = rebuilt[n]
		}
		return nodes
	}
	for _, n := range graph.Sorted(roots...) {
		rebuilt[n] = s.node(n.Op, replace(n.In)...)
	}
	return replace(roots), s.builder.Err
}

type simplifier struct {
	builder graph.Builder
	known   map[string]*graph.Node
}

// node returns the simplest node that equals op applied to simplified inputs.
func (s *simplifier) node(op graph.Op, in ...*graph.Node) *graph.Node {
	attributes, _ := json.Marshal(op) // an Op always marshals
	key := string(attributes)
	for _, n := range in {
		key += fmt.Sprintf(" %p", n)
	}
	if s.known[key] == nil {
		s.known[key] = s.rewrite(s.builder.Node(op, in...))
	}
	return s.known[key]
}

func (s *simplifier) rewrite(n *graph.Node) *graph.Node {
	switch n.Kind {
	case graph.Reshape:
		return s.rewriteReshape(n)
	case graph.Map:
		return s.rewriteMap(n)
	}
	return n
}

func (s *simplifier) reshape(x *graph.Node, shape []int) *graph.Node {
	return s.node(graph.Op{Kind: graph.Reshape, Dims: shape}, x)
}

func (s *simplifier) rewriteReshape(n *graph.Node) *graph.Node {
	switch x := n.In[0]; {
	case slices.Equal(x.Shape, n.Shape):
		return x
	case x.Kind == graph.Reshape:
		return s.reshape(x.In[0], n.Shape)
	}
	return n
}

func (s *simplifier) rewriteMap(n *graph.Node) *graph.Node {
	if n.Func == plan.Mul {
		for i, x := range n.In {
			if is(n.In[1-i], 1) {
				return s.reshape(x, n.Shape)
			}
		}
	}
	return n
}

// is reports whether n is that one constant.
func is(n *graph.Node, value float32) bool {
	n = storage(n)
	return n.Kind == graph.Const && n.Len() == 1 && n.Values[0] == value
}
