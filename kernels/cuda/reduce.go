//go:build gpu

package cuda

import (
	"errors"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(binder.reduce) }

const (
	// A strip of columns is usually one line of the cache wide. It is wider if there are too
	// few rows for a block's threads.
	usualStripQuads = 8
	maxStripQuads   = warp
	// maxLoadsAlone is the number of quads that a thread folds before it pays to share a fold
	// among blocks, which takes a second launch.
	maxLoadsAlone = 4 * quadsInFlight
)

// A reduction is one launch of a plan.Reduce. It cuts each fold into parts of span values.
type reduction struct {
	plan.Reduce
	out, x      cu.DevicePtr
	parts, span int
}

func (b binder) reduce(o plan.Reduce) error {
	whole := reduction{Reduce: o, out: b.address(o.Out), x: b.address(o.X), parts: 1, span: o.N}
	span := spanOf(o)
	if span >= o.N {
		return b.launchReduction(whole)
	}

	parts := ceilDiv(o.N, span)
	partials, err := b.alloc("partial sums", 4*parts*o.Out.Len)
	if err != nil {
		return err
	}
	first := reduction{Reduce: o, out: partials, x: whole.x, parts: parts, span: span}
	first.Scale = 1
	second := reduction{Reduce: o, out: whole.out, x: partials, parts: 1, span: parts}
	second.N = parts
	return errors.Join(b.launchReduction(first), b.launchReduction(second))
}

// spanOf returns how many values of a fold one block should take. That is all of them, unless
// the folds are long, and too few to occupy the GPU.
func spanOf(o plan.Reduce) int {
	blocks := o.Outer
	atOnce := 4 * maxThreads // A block takes this many values of a fold with one load for each thread.
	if o.Inner > 1 {
		stripQuads := stripQuadsFor(o.N, o.Inner)
		blocks *= ceilDiv(quadsOf(o.Inner), stripQuads)
		atOnce = maxThreads / stripQuads
	}
	loads := ceilDiv(o.N, atOnce)
	if loads <= maxLoadsAlone {
		return o.N
	}
	parts := ceilDiv(fullGrid, blocks)
	return atOnce * max(quadsInFlight, ceilDiv(loads, parts))
}

// stripQuadsFor returns the width of the strips into which a matrix's columns are cut.
func stripQuadsFor(rows, cols int) int {
	wanted := max(usualStripQuads, maxThreads/nextPowerOfTwo(rows))
	return min(wanted, maxStripQuads, nextPowerOfTwo(quadsOf(cols)))
}

func (b binder) launchReduction(r reduction) error {
	folds := r.Outer * r.parts
	if r.Inner == 1 {
		team := teamFor(folds, r.span)
		return b.launchTeams("reduce_rows_"+string(r.Func), folds, team,
			r.out, r.x, folds, r.N, divisorOf(r.parts), r.span, team, r.Scale)
	}
	stripQuads := stripQuadsFor(r.span, r.Inner)
	strips := ceilDiv(quadsOf(r.Inner), stripQuads)
	threads := threadsFor(ceilDiv(r.span, quadsInFlight) * stripQuads)
	return b.launch("reduce_columns_"+string(r.Func), folds*strips, threads,
		r.out, r.x, r.N, r.Inner, divisorOf(r.parts), r.span, divisorOf(strips), stripQuads, r.Scale)
}
