package compile

import (
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// An emitter gives tasks their memory and turns them into ops.
type emitter struct {
	*Unit
	at      map[*graph.Node]plan.Buffer // Where each node that has been emitted lies.
	wanted  map[*graph.Node]plan.Buffer // Where each root belongs.
	readers map[*graph.Node]int         // How many reads of each node are still to come.
	ops     []plan.Op
}

// buffer returns where an earlier task left n. It is the absent buffer for nil.
func (e *emitter) buffer(n *graph.Node) plan.Buffer {
	if n == nil {
		return plan.Buffer{}
	}
	return e.at[n.Storage()]
}

// output finds room for n. It is the absent buffer for nil.
func (e *emitter) output(n *graph.Node) plan.Buffer {
	if n == nil {
		return plan.Buffer{}
	}
	buffer, isRoot := e.wanted[n]
	if !isRoot {
		buffer = e.arena.take(n.Len())
	}
	e.at[n] = buffer
	return buffer
}

// reusable returns an input that the task reads for the last time and may overwrite, or nil.
// Writing where it has just read saves both memory and the time to fetch it.
func (e *emitter) reusable(t *task) *graph.Node {
	if _, isRoot := e.wanted[t.result]; isRoot {
		return nil
	}
	// Taking the lowest leaves free memory together, at the arena's end.
	var lowest *graph.Node
	for _, in := range t.overwritable() {
		offset := e.buffer(in).Offset
		lastRead := e.readers[in.Storage()] == 1 && e.arena.held[offset]
		if lastRead && (lowest == nil || offset < e.buffer(lowest).Offset) {
			lowest = in.Storage()
		}
	}
	return lowest
}

// placeLeaf gives n its memory, if it is a node that nothing computes.
func (e *emitter) placeLeaf(n *graph.Node) {
	switch n.Kind {
	case graph.Input, graph.Target:
		e.at[n] = e.Field(n.Op)
	case graph.Param:
		e.at[n] = e.params[n.Name]
	case graph.Const:
		e.at[n] = e.Reserve(n.Len())
		e.constants[e.at[n]] = n.Values
	}
}

func (e *emitter) emitKernel(t *task) {
	reused := e.reusable(t)
	out := e.buffer(reused)
	if reused == nil {
		out = e.output(t.result)
	} else {
		e.at[t.result] = out
	}
	var temporaries []plan.Buffer
	call := graph.Call{
		Node:           t.node,
		Out:            out,
		Second:         e.output(t.second),
		Axes:           t.axes,
		Activation:     t.activation,
		ActivationGrad: t.activationGrad,
		Activated:      e.buffer(t.activated),
		Shortcut:       e.buffer(t.shortcut),
		Temp: func(n int) plan.Buffer {
			buffer := e.arena.take(n)
			temporaries = append(temporaries, buffer)
			return buffer
		},
	}
	for _, in := range t.inputs {
		call.Inputs = append(call.Inputs, e.buffer(in))
	}
	e.ops = append(e.ops, t.node.Kind.Row().Kernel(call)...)
	for _, buffer := range temporaries {
		e.arena.release(buffer)
	}
	for _, in := range t.reads() {
		e.readers[in.Storage()]--
		if e.readers[in.Storage()] == 0 && in.Storage() != reused {
			e.arena.release(e.buffer(in))
		}
	}
}
