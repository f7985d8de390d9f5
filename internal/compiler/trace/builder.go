package trace

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// A Builder adds our ops and weights to a Gorgonia graph. It keeps the first
// error, after which its methods return nil.
type Builder struct {
	err      error
	layers   int
	dropouts int
	origin   int // This is the origin of the ops that it adds.

	layerNames, weightNames map[string]bool // These are taken.
	// These are set only in a handle that In has made.
	root  *Builder
	scope *Scope

	// These are empty unless the graph is the model of a training job.
	inputs []field
	target field

	own    map[*gorgonia.Node]ownWeight
	tables map[*gorgonia.Node]*ownTable
	frozen map[*gorgonia.Node]bool // Freeze has marked these nodes.
	chosen []*gorgonia.Node        // If Use has chosen some variables, the others are constants.
	named  []namedNode
}

// An ownWeight is a variable that a layer made.
type ownWeight struct {
	transposed bool
	init       Initializer
}

// Fail records an error, unless there is one already.
func (b *Builder) Fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// Usable reports whether building can go on from these nodes.
func (b *Builder) Usable(in ...*gorgonia.Node) bool {
	if slices.Contains(in, nil) {
		b.Fail(errors.New("a layer was given a nil node"))
	}
	return b.err == nil
}

// InJob is Usable for a feature that remote graphs lack.
func (b *Builder) InJob(feature string, in ...*gorgonia.Node) bool {
	if b.inputs == nil {
		b.Fail(fmt.Errorf("only the model of a training job can call %s", feature))
	}
	return b.Usable(in...)
}

// Apply adds an op.
func (b *Builder) Apply(op graph.Op, in ...*gorgonia.Node) *gorgonia.Node {
	if !b.Usable(in...) {
		return nil
	}
	own, err := newOwnOp(op, b.origin, in)
	if err != nil {
		b.Fail(err)
		return nil
	}
	n, err := gorgonia.ApplyOp(own, in...)
	b.Fail(err)
	return n
}

// Map adds an element-wise function.
func (b *Builder) Map(f plan.Func, in ...*gorgonia.Node) *gorgonia.Node {
	return b.Apply(graph.Op{Kind: graph.Map, Func: f}, in...)
}

// Sum adds the values of x along an axis, which is dropped.
func (b *Builder) Sum(x *gorgonia.Node, axis int) *gorgonia.Node {
	return b.Apply(graph.Op{Kind: graph.Reduce, Func: plan.Add, Axis: axis}, x)
}

// Reshape gives x the shape. It adds a node only if it must.
func (b *Builder) Reshape(x *gorgonia.Node, shape ...int) *gorgonia.Node {
	if x != nil && slices.Equal(x.Shape(), shape) {
		return x
	}
	return b.Apply(graph.Op{Kind: graph.Reshape, Dims: shape}, x)
}

// Constant returns a scalar. Its name has its value, because Gorgonia merges constants by name alone.
func Constant(value float32) *gorgonia.Node {
	return gorgonia.NewConstant(value, gorgonia.WithName(fmt.Sprint("float32 ", value)))
}

// Dropout adds a dropout. It gets its site when it is lowered. Until then a negative
// site keeps two dropouts of one input apart.
func (b *Builder) Dropout(x *gorgonia.Node, rate float32) *gorgonia.Node {
	b.dropouts++
	return b.Apply(graph.Op{Kind: graph.Dropout, Rate: rate, Site: -b.dropouts}, x)
}

// Weight adds a variable to the graph of x. It takes no memory until a job starts.
func (b *Builder) Weight(x *gorgonia.Node, w graph.Weight, init Initializer) *gorgonia.Node {
	if err := graph.CheckShape(w.Shape); err != nil {
		b.Fail(fmt.Errorf("%s: %w", w.Name, err))
	}
	if b.weightNames[w.Name] {
		b.Fail(fmt.Errorf("two variables are called %q", w.Name))
	}
	if !b.Usable(x) {
		return nil
	}
	b.weightNames[w.Name] = true
	n := variable(x.Graph(), w.Name, graph.Float32, w.Shape)
	b.own[n] = ownWeight{transposed: w.Transposed, init: init}
	return n
}

// Start returns the function that makes the starting values of a layer's weight from a
// seed. It returns nil if n is no such weight.
func (b *Builder) Start(n *gorgonia.Node) func(seed uint64) []float32 {
	w, ok := b.own[n]
	if !ok {
		return nil
	}
	name := nameOf(n)
	size := graph.Size(n.Shape())
	return func(seed uint64) []float32 {
		values := make([]float32, size)
		w.init(values, stream(seed, name))
		return values
	}
}

// Freeze marks everything that output depends on, other than through input. The variables
// among those nodes are then Frozen, and so are the averages of the batch norms.
func (b *Builder) Freeze(input, output *gorgonia.Node) {
	if !b.InJob("Frozen", input, output) {
		return
	}
	seen := map[*gorgonia.Node]bool{input: true}
	var mark func(n *gorgonia.Node)
	mark = func(n *gorgonia.Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		b.frozen[n] = true
		for _, in := range inputsOf(n) {
			mark(in)
		}
	}
	mark(output)
}

func variable(g *gorgonia.ExprGraph, name string, holds graph.Type, shape []int) *gorgonia.Node {
	return gorgonia.NewTensor(g, dtypeOf(holds), len(shape), gorgonia.WithShape(shape...), gorgonia.WithName(name))
}
