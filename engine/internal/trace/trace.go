// Package trace is the only code that knows Gorgonia's insides. It presents our
// ops to Gorgonia, runs a model function, has gorgonia.Grad derive the backward
// pass, and lowers the result to package graph.
package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/dense"
	"github.com/trainer/trainer/internal/graph"
)

// A Func builds a model over a batch x and its targets y.
type Func func(b *Builder, x, y *gorgonia.Node) (output, loss *gorgonia.Node, err error)

// A Traced is a model at one batch size.
type Traced struct {
	Layout       graph.Layout
	Output, Loss *graph.Node
	Grads        []*graph.Node // one for each weight
	inits        []Initializer
}

// building is held while Gorgonia makes nodes. It pools them across graphs
// without locking, so even separate graphs cannot be built at once.
var building sync.Mutex

// Run traces a model whose batch and targets have those shapes.
func Run(model Func, input, target []int) (t *Traced, err error) {
	if err := cmp.Or(graph.CheckShape(input), graph.CheckShape(target)); err != nil {
		return nil, err
	}
	building.Lock()
	defer building.Unlock()
	b := &Builder{own: map[*gorgonia.Node]ownWeight{}}
	defer func() {
		// Gorgonia panics on many mistakes, and on the nil that follows a layer's error.
		if p := recover(); p != nil {
			t, err = nil, cmp.Or(b.err, fmt.Errorf("building the graph: %v", p))
		}
	}()
	g := gorgonia.NewGraph()
	x, y := variable(g, "trainer.input", input), variable(g, "trainer.target", target)
	output, loss, err := model(b, x, y)
	if err = cmp.Or(b.err, err); err != nil {
		return nil, err
	}
	if output == nil || loss == nil {
		return nil, errors.New("the model returned no output or no loss")
	}
	return b.differentiate(x, y, output, loss)
}

func (b *Builder) differentiate(x, y, output, loss *gorgonia.Node) (*Traced, error) {
	l := &lowering{done: map[*gorgonia.Node]*graph.Node{}}
	l.done[x] = l.Node(graph.Op{Kind: graph.Input, Dims: x.Shape()})
	l.done[y] = l.Node(graph.Op{Kind: graph.Target, Dims: y.Shape()})
	// The forward pass is lowered first, so that an op we lack is reported as such.
	t := &Traced{Loss: l.lower(loss)}
	trained := slices.Clone(l.variables)
	if t.Output = l.lower(output); l.Err != nil {
		return nil, l.Err
	}
	switch {
	case t.Loss.Len() != 1:
		return nil, fmt.Errorf("the loss must be one number, but has shape %v", t.Loss.Shape)
	case len(trained) == 0:
		return nil, errors.New("the loss depends on no weight")
	case len(l.variables) > len(trained):
		return nil, fmt.Errorf("the output uses weight %q, but the loss does not", l.variables[len(trained)].Name())
	}
	slices.SortFunc(trained, func(a, b *gorgonia.Node) int { return cmp.Compare(a.ID(), b.ID()) })
	for _, n := range trained {
		w, err := b.weightOf(n)
		if err != nil {
			return nil, fmt.Errorf("weight %q: %w", n.Name(), err)
		}
		t.Layout = append(t.Layout, graph.Weight{Name: l.done[n].Name, Shape: l.done[n].Shape, Transposed: w.transposed})
		t.inits = append(t.inits, w.init)
	}
	grads, err := gorgonia.Grad(b.Reshape(loss), trained...)
	if err != nil {
		return nil, fmt.Errorf("differentiating the loss: %w", err)
	}
	for i, grad := range grads {
		t.Grads = append(t.Grads, l.Reshape(l.lower(grad), t.Layout[i].Shape...))
	}
	return t, l.Err
}

// weightOf describes a variable that a layer made, or that the user made with a value.
func (b *Builder) weightOf(n *gorgonia.Node) (ownWeight, error) {
	if w, ok := b.own[n]; ok {
		return w, nil
	}
	if n.Value() == nil {
		return ownWeight{}, errors.New("it has no starting value: make it with gorgonia.WithInit or gorgonia.WithValue")
	}
	start, err := dense.Float32s(n.Value())
	return ownWeight{init: func(values []float32, _ *rand.Rand) { copy(values, start) }}, err
}

// Initialize fills flat with the weights that a job with this seed starts from.
func (t *Traced) Initialize(flat []float32, seed uint64) {
	for i, values := range t.Layout.Split(flat) {
		t.inits[i](values, stream(seed, t.Layout[i].Name))
	}
}
