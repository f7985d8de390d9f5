package trace

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/internal/graph"
	"github.com/trainer/trainer/internal/plan"
)

// A Builder adds our ops and weights to a Gorgonia graph. It keeps the first
// error, after which its methods return nil.
type Builder struct {
	err    error
	layers int
	own    map[*gorgonia.Node]ownWeight
}

type ownWeight struct {
	transposed bool
	init       Initializer
}

// An Initializer fills a weight with its starting values.
type Initializer func(values []float32, random *rand.Rand)

// TruncatedNormal draws with sigma 1/sqrt(fanIn), and again beyond two sigma.
func TruncatedNormal(fanIn int) Initializer {
	return func(values []float32, random *rand.Rand) {
		sigma := 1 / math.Sqrt(float64(fanIn))
		for i := 0; i < len(values); {
			if z := random.NormFloat64(); math.Abs(z) <= 2 {
				values[i] = float32(z * sigma)
				i++
			}
		}
	}
}

// Filled starts every element at one value.
func Filled(value float32) Initializer {
	return func(values []float32, _ *rand.Rand) {
		for i := range values {
			values[i] = value
		}
	}
}

// stream gives each weight its own random numbers, so that adding a layer does
// not change the others.
func stream(seed uint64, name string) *rand.Rand {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name))
	return rand.New(rand.NewPCG(seed, h.Sum64()))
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

// Apply adds an op.
func (b *Builder) Apply(op graph.Op, in ...*gorgonia.Node) *gorgonia.Node {
	if !b.Usable(in...) {
		return nil
	}
	n, err := apply(op, in...)
	b.Fail(err)
	return n
}

// Map adds an element-wise function.
func (b *Builder) Map(f plan.Func, in ...*gorgonia.Node) *gorgonia.Node {
	return b.Apply(graph.Op{Kind: graph.Map, Func: f}, in...)
}

// Reshape gives x the shape, adding a node only if it must.
func (b *Builder) Reshape(x *gorgonia.Node, shape ...int) *gorgonia.Node {
	if x != nil && slices.Equal(x.Shape(), shape) {
		return x
	}
	return b.Apply(graph.Op{Kind: graph.Reshape, Dims: shape}, x)
}

// NextLayer returns the prefix for the names of another layer's weights.
func (b *Builder) NextLayer() string {
	b.layers++
	return fmt.Sprintf("layers.%d", b.layers-1)
}

// Weight adds a parameter to the graph of x. It takes no memory until a job starts.
func (b *Builder) Weight(x *gorgonia.Node, w graph.Weight, init Initializer) *gorgonia.Node {
	if err := graph.CheckShape(w.Shape); err != nil {
		b.Fail(fmt.Errorf("%s: %w", w.Name, err))
	}
	if !b.Usable(x) {
		return nil
	}
	n := variable(x.Graph(), w.Name, w.Shape)
	b.own[n] = ownWeight{w.Transposed, init}
	return n
}

func variable(g *gorgonia.ExprGraph, name string, shape []int) *gorgonia.Node {
	return gorgonia.NewTensor(g, tensor.Float32, len(shape), gorgonia.WithShape(shape...), gorgonia.WithName(name))
}
