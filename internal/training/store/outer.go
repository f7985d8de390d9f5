package store

import (
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/training"
)

// This file is the outer update of a job with local steps. Its two forms take the sum of a
// step's K units, write the new weights over it, and report whether they are finite.

// outerCoefficients has a combination for each line of the update.
type outerCoefficients struct{ moment, direction, step, mean combination }

func newOuterCoefficients(spec training.Spec) outerCoefficients {
	perUnit := 1 / float32(spec.Replicas)
	momentum := float32(spec.OuterMomentum)
	return outerCoefficients{
		moment:    newCombination(momentum, perUnit),
		direction: newCombination(perUnit, momentum),
		step:      newCombination(1, -float32(spec.OuterRate)),
		mean:      newCombination(1, -perUnit),
	}
}

// nesterov is PyTorch's SGD with Nesterov momentum:
//
//	m = momentum*m + sum/K
//	d = sum/K + momentum*m
//	w = w - rate*d
func (c *outerCoefficients) nesterov(sum, weights, moment []float32) bool {
	momentIsFinite := c.moment.apply(moment, moment, sum)
	c.direction.apply(sum, sum, moment)
	weightsAreFinite := c.step.apply(sum, weights, sum)
	return momentIsFinite && weightsAreFinite
}

// average is for running averages, which momentum could take out of their range:
//
//	w = w - sum/K
func (c *outerCoefficients) average(sum, weights []float32) bool {
	return c.mean.apply(sum, weights, sum)
}

// A combination computes a*x + b*y. It uses the kernel of plain descent, which rounds alike
// on every processor.
type combination plan.Coefficients

func newCombination(a, b float32) combination { return combination{Keep: a, Scale: b, Rate: -1} }

func (c *combination) apply(out, x, y []float32) (finite bool) {
	return simd.Best.Update(plan.Descent, out, x, y, nil, nil, (*plan.Coefficients)(c))
}
