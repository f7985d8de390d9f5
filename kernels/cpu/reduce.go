package cpu

import (
	"slices"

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

// sumColumns is reduceColumns for sums, with the same bits. It multiplies a row of ones by X, which
// keeps the sums in registers.
func (p *program) sumColumns(o plan.Reduce) kernel {
	out, x := o.Out.In(p.arena), o.X.In(p.arena)
	multiply := p.set.Map(plan.Mul)
	scale := []float32{o.Scale}
	ones := matrix{values: []float32{1}}
	// A product reads whole vectors. So the last piece takes the columns that are left over, and its
	// last vector overlaps the one before it.
	lanes := p.set.Lanes
	pieces := max(1, o.Inner/stripCols)
	return p.split(o.Outer*pieces, o.N*stripCols/8, func(s *scratch, from, to int) {
		for item := from; item < to; item++ {
			i, piece := item/pieces, item%pieces
			totals, rows := out[i*o.Inner:], x[i*o.N*o.Inner:]
			sum := func(left, cols int) {
				copy(totals[left:][:cols], rows[left:])
				s.multiply(p.set, rowMajor(totals[left:], cols), ones, rowMajor(rows[o.Inner+left:], o.Inner), 1, cols, o.N-1, true)
			}
			left, right := piece*stripCols, (piece+1)*stripCols
			if piece == pieces-1 {
				right = o.Inner
			}
			sum(left, (right-left)/lanes*lanes)
			if right%lanes != 0 {
				sum(right-lanes, lanes)
			}
			multiply(totals[left:right], totals[left:right], scale)
		}
	})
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
