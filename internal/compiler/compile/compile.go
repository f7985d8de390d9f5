// Package compile turns a graph into ops over one arena. It simplifies the
// graph, fuses what one kernel can do, and reuses memory after its last reader.
package compile

import (
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// A Unit collects the memory and stages of one plan.
type Unit struct {
	// Weights holds every variable, in the layout's order.
	Weights plan.Buffer

	arena     arena
	params    map[string]plan.Buffer
	inputs    map[string]plan.Buffer
	target    plan.Buffer
	constants map[plan.Buffer][]float32
	stages    [][]plan.Op
	lookups   []Lookup
}

// New starts a plan for a model with those weights.
func New(layout graph.Layout) *Unit {
	u := &Unit{
		arena:     arena{held: map[int]bool{}},
		params:    map[string]plan.Buffer{},
		inputs:    map[string]plan.Buffer{},
		constants: map[plan.Buffer][]float32{},
	}
	u.Weights = u.Reserve(layout.Len())
	for i, part := range Parts(layout, u.Weights) {
		u.params[layout[i].Name] = part
	}
	return u
}

// Field returns the memory from which an Input or the Target is read.
func (u *Unit) Field(op graph.Op) plan.Buffer {
	if op.Kind == graph.Target {
		if u.target.Len == 0 {
			u.target = u.Reserve(graph.Size(op.Dims))
		}
		return u.target
	}
	name := op.InputName()
	if u.inputs[name].Len == 0 {
		u.inputs[name] = u.Reserve(graph.Size(op.Dims))
	}
	return u.inputs[name]
}

// Parts cuts a buffer that mirrors the weights into one buffer for each.
func Parts(layout graph.Layout, flat plan.Buffer) []plan.Buffer {
	parts := make([]plan.Buffer, len(layout))
	for i, w := range layout {
		parts[i] = plan.Buffer{Offset: flat.Offset, Len: w.Len()}
		flat.Offset += w.Len()
	}
	return parts
}

// Reserve returns memory that keeps its contents between stages.
func (u *Unit) Reserve(n int) plan.Buffer { return u.arena.fresh(n) }

// Constant returns memory that holds those values once the plan is loaded.
func (u *Unit) Constant(values ...float32) plan.Buffer {
	b := u.Reserve(len(values))
	u.constants[b] = values
	return b
}

// Stage adds a stage and returns its number.
func (u *Unit) Stage(ops ...plan.Op) int {
	u.stages = append(u.stages, ops)
	return len(u.stages) - 1
}

// Plan returns the stages so far.
func (u *Unit) Plan() *plan.Plan { return &plan.Plan{Size: u.arena.size, Stages: u.stages} }

// Load puts the plan and its constants on a device.
func (u *Unit) Load(load func(*plan.Plan) (plan.Program, error)) (plan.Program, error) {
	program, err := load(u.Plan())
	if err != nil {
		return nil, err
	}
	for b, values := range u.constants {
		if err := plan.Write(program, b, values); err != nil {
			_ = program.Close()
			return nil, err
		}
	}
	return program, nil
}

// Ops returns the ops that leave each root in its reserved buffer.
func (u *Unit) Ops(roots []*graph.Node, into []plan.Buffer) ([]plan.Op, error) {
	roots, err := simplify(graph.Rebuild(roots, u.asDeviceSees))
	if err != nil {
		return nil, err
	}
	e := &emitter{Unit: u, at: map[*graph.Node]plan.Buffer{}, wanted: map[*graph.Node]plan.Buffer{}, readers: map[*graph.Node]int{}}
	for i, root := range roots {
		e.wanted[root.Storage()] = into[i]
	}
	recomputeNorms(roots)
	tasks := fuse(roots)

	// A node's memory is reused after its last reader. A root counts as read for ever.
	for _, root := range roots {
		e.readers[root.Storage()]++
	}
	for _, t := range tasks {
		for _, in := range t.reads() {
			e.readers[in.Storage()]++
		}
	}
	// The leaves come first, since their memory would otherwise lie between that of temporaries.
	for _, t := range tasks {
		e.placeLeaf(t.node)
	}
	for _, t := range tasks {
		if len(t.inputs) > 0 {
			e.emitKernel(t)
		}
	}
	for i, root := range roots {
		if from := e.buffer(root); from != into[i] {
			e.ops = append(e.ops, plan.Elementwise(plan.Copy, into[i], from, plan.Buffer{}))
		}
	}
	return e.ops, nil
}
