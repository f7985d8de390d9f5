package trace

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/graph"
	"github.com/trainer/trainer/internal/plan"
)

// A Placed lowers a graph whose nodes are pinned to devices. It remembers where
// each lowered node came from, and lets no pattern join nodes of different pins.
// Use it within Build.
type Placed struct {
	// Visited lists the Gorgonia nodes that were lowered, each after its inputs.
	Visited []Visit

	lowering lowering
	pin      func(*gorgonia.Node) string
	given    func(*gorgonia.Node) (*graph.Node, error)
	user     *gorgonia.Node // the node being lowered
	origins  map[*graph.Node]Origin
	fences   map[crossing]*graph.Node
}

// A Visit is a Gorgonia node and what it became.
type Visit struct {
	Node, User *gorgonia.Node // User is the first node that needed it, if any
	Result     *graph.Node
}

// An Origin says why a lowered node exists. At most one field is set.
type Origin struct {
	Node    *gorgonia.Node // it is part of this node
	Forward *graph.Node    // it is part of this node's gradient
	// Fence marks a copy that only hides its input from patterns, and need not run.
	Fence bool
}

type crossing struct {
	from *graph.Node
	to   string
}

// NewPlaced starts a lowering. given is asked about each node first, and returns
// nil to have it lowered as usual. It must answer for every node without an op.
func NewPlaced(pin func(*gorgonia.Node) string, given func(*gorgonia.Node) (*graph.Node, error)) *Placed {
	p := &Placed{pin: pin, given: given, origins: map[*graph.Node]Origin{}, fences: map[crossing]*graph.Node{}}
	p.lowering = lowering{done: map[*gorgonia.Node]*graph.Node{}, around: p.use}
	return p
}

// Lower returns the lowered form of n. given may call it.
func (p *Placed) Lower(n *gorgonia.Node) (*graph.Node, error) {
	result := p.visit(n)
	return result, p.lowering.Err
}

// Origin describes a node that Lower or Gradients returned, or that one of those needs.
func (p *Placed) Origin(n *graph.Node) Origin { return p.origins[n] }

func (p *Placed) visit(n *gorgonia.Node) *graph.Node {
	l := &p.lowering
	if l.done[n] != nil || l.Err != nil {
		return l.once(n)
	}
	user := p.user
	p.user = n
	result, err := p.given(n)
	if err != nil {
		l.Err, l.blamed = err, true
	}
	if result == nil {
		result = l.once(n)
	}
	if p.origins[result].Fence { // n does nothing but move its input
		result = l.Map(plan.Copy, result)
	}
	p.claim(result, Origin{Node: n})
	p.user, l.done[n] = user, result
	p.Visited = append(p.Visited, Visit{n, user, result})
	return result
}

// use returns n as an input of the node being lowered.
func (p *Placed) use(n *gorgonia.Node) *graph.Node {
	result := p.visit(n)
	from, to := p.pin(n), p.pin(p.user)
	if from == to || from == "" && result.Kind == graph.Const {
		return result
	}
	key := crossing{result, to}
	if p.fences[key] == nil {
		p.fences[key] = p.lowering.Map(plan.Copy, result)
		p.origins[p.fences[key]] = Origin{Fence: true}
	}
	return p.fences[key]
}

// claim gives an origin to n and to what it needs, as far as they have none.
func (p *Placed) claim(n *graph.Node, origin Origin) {
	if _, known := p.origins[n]; known {
		return
	}
	p.origins[n] = origin
	for _, in := range n.In {
		p.claim(in, origin)
	}
}

// Gradients returns the gradients of a loss by nodes that have no inputs.
func (p *Placed) Gradients(loss *gorgonia.Node, wrt []*gorgonia.Node) ([]*graph.Node, error) {
	cost, err := p.Lower(loss)
	if err != nil {
		return nil, err
	}
	needed := graph.Sorted(cost)
	leaves := make([]*graph.Node, len(wrt))
	for i, n := range wrt {
		if leaves[i] = p.lowering.done[n]; !slices.Contains(needed, leaves[i]) {
			return nil, fmt.Errorf("the loss does not depend on %q, so there is no gradient by it", nameOf(n))
		}
	}
	grads, err := differentiate(cost, leaves, func(gradient, forward *graph.Node) {
		if p.origins[forward].Fence {
			forward = nil
		}
		p.claim(gradient, Origin{Forward: forward})
	})
	for _, gradient := range grads {
		p.claim(gradient, Origin{})
	}
	return grads, err
}
