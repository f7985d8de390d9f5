package nn

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/compiler/trace"
)

// Scope, WithoutBias and WithInit return a Net for the same model, and leave their own as it
// was. They can be chained, and each keeps what the others have set.

// Scope returns a Net whose layer has that name in place of a number, so that
// net.Scope("head").Dense(10) has the variables head.weight and head.bias. The names of nested
// scopes are joined by dots. Two layers cannot have the same name.
func (n *Net) Scope(name string) *Net {
	if name == "" {
		n.builder().Fail(errors.New("a Scope needs a name"))
	}
	scope := n.scope()
	if scope.Path != "" {
		name = scope.Path + "." + name
	}
	scope.Path = name
	return n.in(scope)
}

// WithoutBias returns a Net whose layers have no bias. A BatchNorm keeps its own, as in PyTorch.
func (n *Net) WithoutBias() *Net {
	scope := n.scope()
	scope.NoBias = true
	return n.in(scope)
}

// WithInit returns a Net whose weights start from init. Biases and norms start as they always do.
func (n *Net) WithInit(init Init) *Net {
	scope := n.scope()
	scope.Init = init
	return n.in(scope)
}

// An Init gives a weight its starting values. fanIn is the number of inputs that each output of
// the layer sums. random follows from the job's seed and the weight's name.
type Init func(values []float32, fanIn int, random *rand.Rand)

// Normal returns the Init that draws normal values with that standard deviation.
func Normal(sigma float64) Init {
	return func(values []float32, _ int, random *rand.Rand) {
		for i := range values {
			values[i] = float32(sigma * random.NormFloat64())
		}
	}
}

// KaimingNormal is He et al.'s Init for a layer that follows a ReLU. Its variance is 2/fanIn.
func KaimingNormal(values []float32, fanIn int, random *rand.Rand) {
	Normal(math.Sqrt(2/float64(fanIn)))(values, fanIn, random)
}

func (n *Net) scope() trace.Scope {
	scope, _ := (*trace.Builder)(n).Scope()
	return scope
}

func (n *Net) in(scope trace.Scope) *Net { return (*Net)(n.builder().In(scope)) }

// layerName returns the name of a new layer.
func (n *Net) layerName() string {
	if path := n.scope().Path; path != "" {
		return n.builder().ClaimName(path)
	}
	return n.builder().NextLayer()
}

// weight adds a layer's weight to the graph of x.
func (n *Net) weight(x *gorgonia.Node, w graph.Weight, fanIn int) *gorgonia.Node {
	start := trace.TruncatedNormal(fanIn)
	if init := n.scope().Init; init != nil {
		start = func(values []float32, random *rand.Rand) { init(values, fanIn, random) }
	}
	return n.builder().Weight(x, w, start)
}

// bias returns a layer's bias, or nothing if the Net makes none.
func (n *Net) bias(x *gorgonia.Node, name string, size int) []*gorgonia.Node {
	if n.scope().NoBias {
		return nil
	}
	return []*gorgonia.Node{n.builder().Weight(x, graph.Weight{Name: name, Shape: []int{size}}, trace.Filled(0))}
}

// apply adds an op of a layer. If the shapes do not suit it, the error names the layer.
func (n *Net) apply(layer string, op graph.Op, x *gorgonia.Node, variables ...*gorgonia.Node) (y *gorgonia.Node) {
	b := n.builder()
	b.Blame(layer, func() { y = b.Apply(op, append([]*gorgonia.Node{x}, variables...)...) })
	return y
}

// hasRank reports whether x is usable and has that many dimensions, which form describes.
func (n *Net) hasRank(layer string, x *gorgonia.Node, rank int, form string) bool {
	b := n.builder()
	if b.Usable(x) && len(x.Shape()) != rank {
		b.Fail(fmt.Errorf("%s needs an input with %d dimensions, %s, but got shape %v", layer, rank, form, []int(x.Shape())))
	}
	return b.Usable()
}
