package compile

import (
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// A task is the work of one row's kernel: a node, and what was fused with it.
type task struct {
	node   *graph.Node
	inputs []*graph.Node // What the kernel reads for each input of the node.
	result *graph.Node   // The last node that was fused, whose value is stored.

	// These are as in graph.Call.
	axes                       []plan.Axis
	activation, activationGrad plan.Func
	activated, shortcut        *graph.Node
	second                     *graph.Node
}

// reads returns every node whose memory the kernel reads.
func (t *task) reads() []*graph.Node {
	all := append(slices.Clone(t.inputs), t.activated, t.shortcut)
	return slices.DeleteFunc(all, func(n *graph.Node) bool { return n == nil })
}

// overwritable returns the inputs whose memory the kernel could take for its result.
func (t *task) overwritable() []*graph.Node {
	var inputs []*graph.Node
	switch t.node.Kind {
	case graph.BatchNormGrad:
		inputs = t.inputs[:2] // plan.BatchNormGrad says which it allows.
		if t.activated != nil {
			inputs = t.inputs[:1]
		}
	case graph.Map:
		for i, in := range t.node.In {
			// Such an input is read neither through a broadcast nor through a transpose.
			if in == t.inputs[i] && in.Len() == t.node.Len() {
				inputs = append(inputs, in)
			}
		}
	}
	return inputs
}

// fuse groups the nodes into tasks, in an order in which they can run.
func fuse(roots []*graph.Node) []*task {
	f := fuser{users: map[*graph.Node][]*graph.Node{}, claimed: map[*graph.Node]*task{}, scheduled: map[*graph.Node]bool{}}
	nodes := graph.Sorted(roots...)
	for _, n := range nodes {
		for _, in := range n.In {
			f.users[in] = append(f.users[in], n)
		}
	}
	// The caller uses each root, so a root is never fused away.
	for _, root := range roots {
		f.users[root] = append(f.users[root], nil)
	}
	f.claimBatchNorms(nodes)
	for _, root := range roots {
		f.schedule(root)
	}
	return f.tasks
}

type fuser struct {
	users     map[*graph.Node][]*graph.Node
	claimed   map[*graph.Node]*task // These nodes were given their tasks in advance.
	scheduled map[*graph.Node]bool
	tasks     []*task
}

// schedule adds the task that stores n, after the tasks that it reads.
func (f *fuser) schedule(n *graph.Node) {
	n = n.Storage()
	if f.scheduled[n] {
		return
	}
	t := f.taskFor(n)
	f.scheduled[t.result] = true
	f.scheduled[t.second] = true
	for _, in := range t.reads() {
		f.schedule(in)
	}
	f.tasks = append(f.tasks, t)
}

func (f *fuser) taskFor(n *graph.Node) *task {
	if t := f.claimed[n]; t != nil {
		return t
	}
	if t := f.productTask(n); t != nil {
		return t
	}
	switch {
	case n.Kind.Row().Strided:
		return stridedTask(n)
	case n.Kind.First().Row().SecondKind != "":
		return f.pairTask(n)
	}
	return &task{node: n, inputs: n.In, result: n}
}

// stridedTask reads through any broadcasts and transposes that lead to n.
func stridedTask(n *graph.Node) *task {
	viewed := n.In
	if n.Kind != graph.Map {
		viewed = []*graph.Node{n} // It is a view itself, and something needs a copy of it.
	}
	t := &task{node: n, result: n}
	var views []view
	for _, in := range viewed {
		v := viewOf(in, n.Shape)
		views = append(views, v)
		t.inputs = append(t.inputs, v.base)
	}
	t.axes = axes(n.Shape, views)
	return t
}

// pairTask computes both results of a kernel that has two. n is one of them, and the graph
// may lack the other.
func (f *fuser) pairTask(n *graph.Node) *task {
	first := n.Op
	first.Kind = n.Kind.First()
	second := n.Op
	second.Kind = first.Kind.Row().SecondKind
	t := &task{node: n, inputs: n.In}
	for _, user := range f.users[n.In[0]] {
		if user == nil || !slices.Equal(user.In, n.In) {
			continue
		}
		switch user.Key() {
		case first.Key():
			t.result = user
		case second.Key():
			t.second = user
		}
	}
	return t
}

// productTask matches a product or a convolution, which may be followed by an activation.
// A product may then be followed by an activation gradient. It returns nil for other nodes.
func (f *fuser) productTask(n *graph.Node) *task {
	// The first input of a Map can be fused with it if nothing else uses that input.
	fusable := func(m *graph.Node) bool {
		return m.Kind == graph.Map && len(f.users[m.In[0]]) == 1 && slices.Equal(m.In[0].Shape, n.Shape)
	}
	t := &task{node: n, result: n}
	if n.Func.IsActivationGrad() && fusable(n) && slices.Equal(n.In[1].Shape, n.Shape) {
		t.activationGrad = n.Func
		t.activated = n.In[1]
		t.node = n.In[0]
	}
	if t.node.Func.IsEpilogue() && fusable(t.node) {
		t.activation = t.node.Func
		t.node = t.node.In[0]
	}
	t.inputs = t.node.In
	if t.node.Kind == graph.MatMul || t.node.Kind == graph.Conv && t.activationGrad == "" {
		return t
	}
	return nil
}
