package cpu

import (
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

func init() {
	registerSteps((*program).batchNormByImage)
	registerSteps((*program).batchNormGradByImage)
}

// A batch norm of pictures has three steps. The first takes two sums over each plane, and so can join
// the pass that makes its input. The second adds those up for each channel, in the order of the images.
// The third applies each channel's formula, and so can join the pass that reads its result.

// An imageNorm is what the steps of either direction share.
type imageNorm struct {
	*program
	plan.Channels
	formulas []simd.Combination
}

func (p *program) newImageNorm(shape plan.Channels) imageNorm {
	p.uses("plane sums")
	if planes := shape.N * shape.C; len(p.planePairs) < planes {
		p.planePairs = make([]simd.PlanePair, planes)
	}
	return imageNorm{program: p, Channels: shape, formulas: make([]simd.Combination, shape.C)}
}

// overPlanes returns a step that calls do for runs of planes. A run starts at that plane of
// the batch, has the channels from first up to end, and so lies within one image.
func (n imageNorm) overPlanes(do func(plane, first, end int), accesses ...access) step {
	s := step{images: n.N, cost: n.C * (16 + n.Pixels/4), accesses: accesses}
	return n.byImage(s, n.C, func(_ *scratch, from, to int) {
		for from < to {
			first := from % n.C
			end := min(n.C, first+to-from)
			do(from, first, end)
			from += end - first
		}
	})
}

// overChannels returns the step between the other two.
func (n imageNorm) overChannels(do func(c int), accesses ...access) step {
	run := n.split(n.C, 32+4*n.N, func(_ *scratch, from, to int) {
		for c := from; c < to; c++ {
			do(c)
		}
	})
	return step{whole: run, accesses: append(accesses, reads(planePairsMemory))}
}

// totals adds up the pairs of a channel's planes.
func (n imageNorm) totals(c int) (first, second float64) {
	for image := range n.N {
		pair := n.planePairs[image*n.C+c]
		first += float64(pair[0])
		second += float64(pair[1])
	}
	return first, second
}

// combine returns the last step, which applies the formulas to a and b.
func (n imageNorm) combine(out, a, b plan.Buffer) step {
	allOut, allA, allB := out.In(n.arena), a.In(n.arena), b.In(n.arena)
	return n.overPlanes(func(plane, first, end int) {
		at := plane * n.Pixels
		n.set.CombinePlanes(allOut[at:], allA[at:], allB[at:], n.formulas[first:end], n.Pixels)
	}, writesImages(out), readsImages(a), readsImages(b))
}

func (p *program) batchNormByImage(o plan.BatchNorm, _ int) []step {
	if o.Pixels < minPlane {
		return nil
	}
	n := p.newImageNorm(o.Channels)
	x, weight, bias, statistics := o.X.In(p.arena), o.Weight.In(p.arena), o.Bias.In(p.arena), o.Statistics.In(p.arena)
	moments := n.overPlanes(func(plane, first, end int) {
		p.set.PlaneMoments(p.planePairs[plane:][:end-first], x[plane*o.Pixels:], o.Pixels)
	}, readsImages(o.X), writesImages(planePairsMemory))

	formulas := n.overChannels(func(c int) {
		// The variance is that within the planes, and that of their means.
		means, within := n.totals(c)
		mean, between := means/float64(o.N), 0.0
		for image := range o.N {
			distance := float64(p.planePairs[image*o.C+c][0]) - mean
			between += float64(distance * distance)
		}
		variance := (within/float64(o.Pixels) + between) / float64(o.N)
		statistics[c], statistics[o.C+c] = float32(mean), float32(variance)
		n.formulas[c] = normFormula(o, float32(mean), float32(variance), weight[c], bias[c])
	}, writes(o.Statistics), reads(o.Weight), reads(o.Bias))

	shortcut := o.Shortcut
	if shortcut.Len == 0 {
		shortcut = o.X // It is multiplied by zero.
	}
	return []step{moments, formulas, n.combine(o.Y, o.X, shortcut)}
}

func (p *program) batchNormGradByImage(o plan.BatchNormGrad, _ int) []step {
	if o.Pixels < minPlane {
		return nil
	}
	n := p.newImageNorm(o.Channels)
	// The gradient that has been through a ReLU waits in XGrad.
	grad, gradAccess := o.YGrad, readsImages(o.YGrad)
	if o.Activated.Len > 0 {
		grad, gradAccess = o.XGrad, writesImages(o.XGrad)
	}
	grads, yGrads, x, activated := grad.In(p.arena), o.YGrad.In(p.arena), o.X.In(p.arena), o.Activated.In(p.arena)
	weight, statistics, variableGrads := o.Weight.In(p.arena), o.Statistics.In(p.arena), o.VariableGrads.In(p.arena)
	reluGrad := p.set.Map(plan.ReLUGrad)
	dots := n.overPlanes(func(plane, first, end int) {
		from, to := plane*o.Pixels, (plane+end-first)*o.Pixels
		if activated != nil {
			reluGrad(grads[from:to], yGrads[from:to], activated[from:to])
		}
		p.set.PlaneDots(p.planePairs[plane:][:end-first], grads[from:], x[from:], statistics[first:], o.Pixels)
	}, gradAccess, readsImages(o.YGrad), readsImages(o.X), readsImages(o.Activated),
		reads(o.Statistics), writesImages(planePairsMemory))

	formulas := n.overChannels(func(c int) {
		sum, dot := n.totals(c)
		n.formulas[c] = normGradFormula(o, c, float32(sum), float32(dot), weight, statistics, variableGrads)
	}, writes(o.VariableGrads), reads(o.Weight), reads(o.Statistics))
	return []step{dots, formulas, n.combine(o.XGrad, o.X, grad)}
}
