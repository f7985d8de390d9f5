// Package trace is the only code that knows Gorgonia's insides. It presents our
// ops to Gorgonia, runs a model function, and lowers the result to package graph.
//
// gorgonia.Grad derives the backward pass, but from a second graph that says the
// same in our ops alone. That leaves the user's graph as it is, lets a pattern of
// stock ops have a layer's gradient, and avoids the stock gradients that are wrong.
package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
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
	// Gorgonia's own rewriting turns a softmax whose logarithm is taken into a
	// log-softmax for all its users. patterns.go does the same work without harm.
	if stabilizing() {
		gorgonia.UseNonStable()
		defer gorgonia.UseStabilization()
	}
	b := &Builder{own: map[*gorgonia.Node]ownWeight{}}
	defer func() {
		// Gorgonia panics on many mistakes, and on the nil that follows a layer's error.
		if p := recover(); p != nil {
			t, err = nil, cmp.Or(b.err, fmt.Errorf("building the graph: %v", p))
		}
	}()
	g := gorgonia.NewGraph()
	b.x, b.y = variable(g, "trainer.input", input), variable(g, "trainer.target", target)
	output, loss, err := model(b, b.x, b.y)
	if err = cmp.Or(b.err, err); err != nil {
		return nil, err
	}
	if output == nil || loss == nil {
		return nil, errors.New("the model returned no output or no loss")
	}
	if t, err = b.lower(input, target, output, loss); err != nil {
		return nil, err
	}
	return t, t.differentiate()
}

// stabilizing finds out what Gorgonia only lets one set.
func stabilizing() bool {
	x := variable(gorgonia.NewGraph(), "x", nil)
	return gorgonia.Must(gorgonia.Neg(gorgonia.Must(gorgonia.Neg(x)))) == x
}

func (b *Builder) lower(input, target []int, output, loss *gorgonia.Node) (*Traced, error) {
	l := &lowering{done: map[*gorgonia.Node]*graph.Node{}, trains: b.trains}
	l.done[b.x] = l.Reshape(l.Node(graph.Op{Kind: graph.Input, Dims: input}), b.x.Shape()...)
	l.done[b.y] = l.Reshape(l.Node(graph.Op{Kind: graph.Target, Dims: target}), b.y.Shape()...)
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
		return nil, fmt.Errorf("the output uses weight %q, but the loss does not", nameOf(l.variables[len(trained)]))
	}
	slices.SortFunc(trained, func(a, b *gorgonia.Node) int { return cmp.Compare(a.ID(), b.ID()) })
	for _, n := range trained {
		w, err := b.weightOf(n)
		if err != nil {
			return nil, fmt.Errorf("weight %q of shape %v: %w", nameOf(n), []int(n.Shape()), err)
		}
		t.Layout = append(t.Layout, graph.Weight{Name: nameOf(n), Shape: l.done[n].Shape, Transposed: w.transposed})
		t.inits = append(t.inits, w.init)
	}
	return t, nil
}

// weightOf describes a variable that a layer made, or that the user made with a value.
func (b *Builder) weightOf(n *gorgonia.Node) (ownWeight, error) {
	if w, ok := b.own[n]; ok {
		return w, nil
	}
	switch name := nameOf(n); {
	case name == "":
		return ownWeight{}, errors.New("give it a name with gorgonia.WithName, since Gorgonia merges unnamed variables of one shape")
	case name == "__metadata__" || strings.HasPrefix(name, "optimizer."):
		return ownWeight{}, errors.New("checkpoints reserve that name")
	case n.Value() == nil:
		return ownWeight{}, errors.New("it has no starting value: make it with gorgonia.WithInit or gorgonia.WithValue")
	}
	start, err := dense.Float32s(n.Value())
	return ownWeight{init: func(values []float32, _ *rand.Rand) { copy(values, start) }}, err
}

func (t *Traced) differentiate() error {
	var b Builder
	g := gorgonia.NewGraph()
	l := &lowering{done: map[*gorgonia.Node]*graph.Node{}}
	restated, weights := map[*graph.Node]*gorgonia.Node{}, map[string]*gorgonia.Node{}
	for i, n := range graph.Sorted(t.Loss) {
		var in []*gorgonia.Node
		for _, child := range n.In {
			in = append(in, restated[child])
		}
		if len(in) == 0 {
			restated[n] = variable(g, cmp.Or(n.Name, fmt.Sprint("trainer.", n.Kind, i)), n.Shape)
		} else {
			restated[n] = b.Apply(n.Op, in...)
		}
		if l.done[restated[n]] = n; n.Kind == graph.Param {
			weights[n.Name] = restated[n]
		}
	}
	var wrt []*gorgonia.Node
	for _, w := range t.Layout {
		wrt = append(wrt, weights[w.Name])
	}
	loss := b.Reshape(restated[t.Loss])
	if b.err != nil {
		return b.err
	}
	grads, err := gorgonia.Grad(loss, wrt...)
	if err != nil {
		return fmt.Errorf("differentiating the loss: %w", err)
	}
	for i, grad := range grads {
		t.Grads = append(t.Grads, l.Reshape(l.lower(grad), t.Layout[i].Shape...))
	}
	return l.Err
}

// Initialize fills flat with the weights that a job with this seed starts from.
func (t *Traced) Initialize(flat []float32, seed uint64) {
	for i, values := range t.Layout.Split(flat) {
		t.inits[i](values, stream(seed, t.Layout[i].Name))
	}
}
