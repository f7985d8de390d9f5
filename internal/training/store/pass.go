package store

import (
	"fmt"
	"sync/atomic"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/compress"
)

// A pass is the arithmetic that one gradient causes: an addition, an update, or both.
// It holds each of its vectors.
type pass struct {
	step      int64   // This many updates come before it.
	sum       *Vector // An update leaves the new weights here.
	clearsSum bool    // The sum starts at zero.
	gradient  *Vector // Unless it is nil, it is added to the sum.
	old       *Vector // Unless it is nil, these weights are updated.
	change    *Vector // Unless it is nil, the update is rounded, and packed here.
}

func (p pass) release() {
	p.sum.Release()
	p.gradient.Release()
	p.old.Release()
	p.change.Release()
}

// pieceLen is the number of values in a piece. A thread does all of a pass's work on one
// piece while that is in its core's cache.
const pieceLen = 128 * compress.Block

// arithmetic runs a store's passes, one at a time.
type arithmetic struct {
	spec    training.Spec
	codec   compress.Codec
	spans   []training.Span // These are the parts of the job's segments that lie in the share.
	moments []*Vector
	outer   outerCoefficients
	loop    *loop

	// These belong to the running pass.
	pass         pass
	coefficients []plan.Coefficients // There is one for each span.
	badGradient  atomic.Bool         // The job's first gradient is not finite.
	overflowed   atomic.Bool         // The update is not finite.
}

func newArithmetic(config Config, moments []*Vector) *arithmetic {
	spans := config.Spec.SpansOf(config.Share)
	a := &arithmetic{
		spec:         config.Spec,
		codec:        config.Share.Codec,
		spans:        spans,
		moments:      moments,
		outer:        newOuterCoefficients(config.Spec),
		coefficients: make([]plan.Coefficients, len(spans)),
	}
	a.loop = newLoop(config, a.runPart)
	return a
}

// begin makes p the running pass.
func (a *arithmetic) begin(p pass) {
	a.pass = p
	a.badGradient.Store(false)
	a.overflowed.Store(false)
	if p.old == nil || a.spec.LocalSteps > 0 {
		return
	}
	for i, span := range a.spans {
		a.coefficients[i] = a.spec.Coefficients(span.Segment, p.step)
	}
}

// run does a range of the running pass. The range must not cut a block.
func (a *arithmetic) run(from, to int) error {
	a.loop.run(from, to)
	if a.badGradient.Load() {
		const advice = "check the data and the starting weights"
		return fmt.Errorf("%w: the first gradient is infinite or NaN; %s", training.ErrDiverged, advice)
	}
	if a.overflowed.Load() {
		const advice = "try a lower learning rate"
		return fmt.Errorf("%w: update %d is infinite or NaN; %s", training.ErrDiverged, a.pass.step+1, advice)
	}
	return nil
}

// runPart is the work of one thread.
func (a *arithmetic) runPart(from, to int) {
	for ; from < to; from += pieceLen {
		a.runPiece(from, min(from+pieceLen, to))
	}
}

func (a *arithmetic) runPiece(from, to int) {
	p := &a.pass
	sum := p.sum.Values[from:to]
	if p.clearsSum {
		clear(sum)
	}
	if p.gradient != nil {
		a.codec.Add(sum, from, p.gradient.Values)
	}
	if p.old == nil {
		return
	}
	if p.step == 0 && !finite(sum) {
		a.badGradient.Store(true)
		return
	}
	isFinite := a.update(from, to)
	if isFinite && p.change != nil {
		isFinite = a.round(from, to)
	}
	if !isFinite {
		a.overflowed.Store(true)
	}
}

func finite(values []float32) bool { return floats.Finite(simd.Best.Largest(values)) }

// update writes the new weights of a piece over its sum, and reports whether they are finite.
func (a *arithmetic) update(from, to int) bool {
	for i, span := range a.spans {
		span.From = max(span.From, from)
		span.To = min(span.To, to)
		if span.From < span.To && !a.updateSpan(span, &a.coefficients[i]) {
			return false
		}
	}
	return true
}

func (a *arithmetic) updateSpan(span training.Span, c *plan.Coefficients) bool {
	var moments [2][]float32
	for i, moment := range a.moments {
		moments[i] = moment.Values[span.From:span.To]
	}
	sum := a.pass.sum.Values[span.From:span.To]
	old := a.pass.old.Values[span.From:span.To]
	switch {
	case a.spec.LocalSteps == 0:
		return simd.Best.Update(a.spec.RuleOf(span.Segment), sum, old, sum, moments[0], moments[1], c)
	case span.Role == graph.State:
		return a.outer.average(sum, old)
	default:
		return a.outer.nesterov(sum, old, moments[0])
	}
}

// round packs the change to a piece's weights, and then moves them by just what was packed.
// So a worker that applies the change holds the very same weights. It reports whether they
// are finite.
func (a *arithmetic) round(from, to int) bool {
	weights := a.pass.sum.Values[from:to]
	old := a.pass.old.Values[from:to]
	a.codec.PackChange(a.pass.change.Values, from, weights, old)
	a.codec.Apply(weights, old, from, a.pass.change.Values)
	return finite(weights)
}
