package cpu

import (
	"slices"

	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

func init() { register((*program).reduce) }

func (p *program) reduce(o plan.Reduce) kernel {
	if o.Inner == 1 {
		return p.reduceRows(o)
	}
	if o.Func == plan.Add && o.Inner >= p.set.Lanes && o.N > 1 {
		return p.sumColumns(o)
	}
	return p.reduceColumns(o)
}

// reduceRows folds each row of X[Outer,N] into Out[Outer].
func (p *program) reduceRows(o plan.Reduce) kernel {
	out, x := o.Out.In(p.arena), o.X.In(p.arena)
	fold := p.set.Sum
	if o.Func == plan.Max {
		fold = slices.Max[[]float32]
	}
	return p.split(o.Outer, 8+o.N/4, func(_ *scratch, from, to int) {
		for i := from; i < to; i++ {
			out[i] = fold(x[i*o.N:][:o.N]) * o.Scale
		}
	})
}

// sumColumns is reduceColumns for sums, with the same bits.
func (p *program) sumColumns(o plan.Reduce) kernel {
	out, x := o.Out.In(p.arena), o.X.In(p.arena)
	multiply := p.set.Map(plan.Mul)
	scale := []float32{o.Scale}
	// A product reads whole vectors. So the last piece takes the columns that are left over, and its
	// last vector overlaps the one before it.
	lanes := p.set.Lanes
	strips := max(1, o.Inner/stripCols)
	pieces := min(strips, ceilDiv(len(p.scratch), o.Outer))
	return p.split(o.Outer*pieces, o.N*o.Inner/pieces/2, func(s *scratch, from, to int) {
		for item := from; item < to; item++ {
			i, piece := item/pieces, item%pieces
			totals, rows := out[i*o.Inner:], x[i*o.N*o.Inner:]
			left, right := partOf(strips*stripCols, stripCols, piece, pieces)
			if piece == pieces-1 {
				right = o.Inner
			}
			whole := (right - left) / lanes * lanes
			s.sumRows(p.set, totals[left:][:whole], rowMajor(rows[left:], o.Inner), o.N)
			if left+whole < right {
				s.sumRows(p.set, totals[right-lanes:right], rowMajor(rows[right-lanes:], o.Inner), o.N)
			}
			multiply(totals[left:right], totals[left:right], scale)
		}
	})
}

// ones is a row of any length.
var ones = matrix{values: []float32{1}}

// sumRows multiplies a row of ones by x, which keeps the sums in registers. It takes only as many
// rows at a time as a processor prefetches by itself.
func (s *scratch) sumRows(set *simd.Set, totals []float32, x matrix, rows int) {
	const band = 16
	copy(totals, x.values)
	for top := 1; top < rows; top += band {
		s.multiply(set, rowMajor(totals, 0), ones, x.from(top), 1, len(totals), min(band, rows-top), true)
	}
}

// reduceColumns folds X[Outer,N,Inner] into Out[Outer,Inner], some columns at a time.
func (p *program) reduceColumns(o plan.Reduce) kernel {
	const width = 512
	out, x := o.Out.In(p.arena), o.X.In(p.arena)
	fold, multiply := p.set.Map(o.Func), p.set.Map(plan.Mul)
	scale := []float32{o.Scale}
	pieces := ceilDiv(o.Inner, width)
	return p.split(o.Outer*pieces, o.N*(8+min(width, o.Inner)/4), func(_ *scratch, from, to int) {
		for item := from; item < to; item++ {
			i := item / pieces
			start := item % pieces * width
			total := out[i*o.Inner+start:][:min(width, o.Inner-start)]
			rows := x[i*o.N*o.Inner+start:]
			copy(total, rows)
			for k := 1; k < o.N; k++ {
				fold(total, total, rows[k*o.Inner:][:len(total)])
			}
			multiply(total, total, scale)
		}
	})
}
