package compile

import (
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// An emitter gives tasks their memory and turns them into ops.
type emitter struct {
	*Unit
	at     map[*graph.Node]plan.Buffer // Where each node that has been emitted lies.
	wanted map[*graph.Node]plan.Buffer // Where each root belongs.
	ops    []plan.Op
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

func (e *emitter) emit(t *task) {
	n := t.node
	switch n.Kind {
	case graph.Input, graph.Target:
		e.at[n] = e.Field(n.Op)
	case graph.Param:
		e.at[n] = e.params[n.Name]
	case graph.Const:
		e.at[n] = e.Reserve(n.Len())
		e.constants[e.at[n]] = n.Values
	default:
		e.emitKernel(t)
	}
}

func (e *emitter) emitKernel(t *task) {
	var temporaries []plan.Buffer
	call := graph.Call{
		Node:           t.node,
		Out:            e.output(t.result),
		Second:         e.output(t.second),
		Axes:           t.axes,
		Activation:     t.activation,
		ActivationGrad: t.activationGrad,
		Activated:      e.buffer(t.activated),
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
}
