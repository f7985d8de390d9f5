package main

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/compiler/trace"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/plan"
)

// This file is --model fm, the factorization machine of Rendle (2010). Each id and each number
// of an example has a weight and a vector of factors. The score is a bias, plus the weights,
// plus the dot product of every pair of vectors. For a user and an item that is
//
//	bias + weight[user] + weight[item] + factors[user] · factors[item]
//
// which is matrix factorization with biases.

// fm is a value of --model.
const fm = "fm"

const (
	// fmBias names the one variable that every factorization machine has.
	fmBias          = "fm.bias"
	fmNumberFactors = "fm.number_factors"
	// factorSigma makes factors start small. An id that training never saw keeps its starting
	// factors, and these must add next to nothing to its score.
	factorSigma = 0.02
)

// A factorizationMachine adds its terms to a graph. In the shapes below, a score is one value
// for a regression or for two classes, and otherwise one for each class.
type factorizationMachine struct {
	network
	net    *nn.Net
	b      *trace.Builder
	scores int
}

// terms are sums over some of an example's features.
type terms struct {
	weights *gorgonia.Node // [batch, scores]
	factors *gorgonia.Node // [batch, embeddingSize]
	squares *gorgonia.Node // of the factors, with their shape
}

// asksForLayers reports whether a flag describes hidden layers.
func asksForLayers(r *flags.Reader) bool { return hiddenFlag.Given(r) || activationFlag.Given(r) }

// factorize returns that many outputs for each example.
func (n network) factorize(net *nn.Net, x *gorgonia.Node, outputs int) *gorgonia.Node {
	m := factorizationMachine{network: n, net: net, b: (*trace.Builder)(net), scores: outputs}
	if outputs == 2 {
		m.scores = 1
	}
	sums := m.allTerms(x)
	// The products of all pairs are half of the square of the sum, less the squares.
	pairs := m.b.Map(plan.Sub, m.square(sums.factors), sums.squares)
	pairs = m.b.Map(plan.Mul, pairs, trace.Constant(0.5))
	if n.dropout > 0 {
		pairs = net.Dropout(n.dropout)(pairs)
	}
	bias := m.b.Weight(x, graph.Weight{Name: fmBias, Shape: []int{m.scores}}, trace.Filled(0))
	score := m.add(m.add(sums.weights, bias), m.scorePairs(pairs, x))
	if outputs == 2 {
		// With the first logit at zero, the score is the log odds of the second class.
		return net.Concat(1, m.b.Map(plan.Mul, score, trace.Constant(0)), score)
	}
	return score
}

func (m factorizationMachine) allTerms(x *gorgonia.Node) terms {
	switch {
	case m.embeddingRows == 0:
		return m.termsOfNumbers(x)
	case !m.hasNumbers:
		return m.termsOfIDs()
	}
	ids := m.termsOfIDs()
	numbers := m.termsOfNumbers(x)
	return terms{
		weights: m.add(ids.weights, numbers.weights),
		factors: m.add(ids.factors, numbers.factors),
		squares: m.add(ids.squares, numbers.squares),
	}
}

func (m factorizationMachine) termsOfIDs() terms {
	const columnAxis = 1
	ids := m.net.Input(schema.CategoriesInput)
	factors := m.net.Table(m.embeddingRows, m.embeddingSize, factorSigma)(ids)
	weights := m.net.Table(m.embeddingRows, m.scores, 0)(ids)
	return terms{
		weights: m.b.Sum(weights, columnAxis),
		factors: m.b.Sum(factors, columnAxis),
		squares: m.b.Sum(m.square(factors), columnAxis),
	}
}

// termsOfNumbers multiplies the weight and the factors of each input by its value.
func (m factorizationMachine) termsOfNumbers(x *gorgonia.Node) terms {
	const fanInForSigma = 1 / (factorSigma * factorSigma)
	inputs := x.Shape()[1]
	factors := m.b.Weight(x, graph.Weight{Name: fmNumberFactors, Shape: []int{inputs, m.embeddingSize}},
		trace.TruncatedNormal(fanInForSigma))
	weights := m.b.Weight(x, graph.Weight{Name: "fm.number_weights", Shape: []int{inputs, m.scores}}, trace.Filled(0))
	return terms{
		weights: m.product(x, weights),
		factors: m.product(x, factors),
		squares: m.product(m.square(x), m.square(factors)),
	}
}

// scorePairs sums the pairs' products over the factors. With several scores, each has its own
// weights for that sum, since a value that they all shared would change no probability.
func (m factorizationMachine) scorePairs(pairs, x *gorgonia.Node) *gorgonia.Node {
	if m.scores == 1 {
		return m.b.Reshape(m.b.Sum(pairs, 1), x.Shape()[0], 1)
	}
	mix := graph.Weight{Name: "fm.class_weights", Shape: []int{m.embeddingSize, m.scores}}
	return m.product(pairs, m.b.Weight(x, mix, trace.TruncatedNormal(1)))
}

func (m factorizationMachine) add(a, b *gorgonia.Node) *gorgonia.Node { return m.b.Map(plan.Add, a, b) }

func (m factorizationMachine) square(x *gorgonia.Node) *gorgonia.Node { return m.b.Map(plan.Mul, x, x) }

func (m factorizationMachine) product(a, b *gorgonia.Node) *gorgonia.Node {
	return m.b.Apply(graph.Op{Kind: graph.MatMul}, a, b)
}

// keepInRange limits predicted ratings to those that the training data had. The limits are part
// of the saved model, so every way of using it agrees. Training sees the output without them.
func keepInRange(net *nn.Net, output *gorgonia.Node, target *schema.Target) *gorgonia.Node {
	// A limit moves inward if rounding to float32 has put it outside the range.
	low := target.Standardise(target.Range.Low)
	high := target.Standardise(target.Range.High)
	if target.Restore(low) < target.Range.Low {
		low = math.Nextafter32(low, high)
	}
	if target.Restore(high) > target.Range.High {
		high = math.Nextafter32(high, low)
	}
	b := (*trace.Builder)(net)
	negate := func(x *gorgonia.Node) *gorgonia.Node { return b.Map(plan.Mul, x, trace.Constant(-1)) }
	notBelow := b.Map(plan.Max, output, trace.Constant(low))
	within := negate(b.Map(plan.Max, negate(notBelow), trace.Constant(-high)))
	return net.ByMode(output, within)
}
