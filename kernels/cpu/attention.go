package cpu

import (
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

func init() { register((*program).attention) }

const (
	// queryBlock is the number of queries whose scores a thread holds at once. With a causal
	// mask, a block skips the keys that none of its queries sees.
	queryBlock = 16
	// lowestScore bounds how far a score lies below its row's largest. It keeps the shares of
	// unlikely places from being denormal numbers, which are very slow to multiply.
	lowestScore = -50
)

// An attender computes one head of one example at a time.
type attender struct {
	plan.Attention
	set         *simd.Set
	exp, mul    simd.MapFunc
	x, y, xGrad []float32
	// These are Size and Length, rounded up to whole vectors.
	sizePitch, lengthPitch int
}

// A head is the working memory for one head.
type head struct {
	queries, keys, values, grads matrix // [Length,Size]
	keysT, valuesT               matrix // [Size,Length]
	shares, slopes               matrix // [queryBlock,Length]
}

func (p *program) attention(o plan.Attention) kernel {
	a := &attender{
		Attention:   o,
		set:         p.set,
		exp:         p.set.Map(plan.Exp),
		mul:         p.set.Map(plan.Mul),
		x:           o.X.In(p.arena),
		y:           o.Y.In(p.arena),
		xGrad:       o.XGrad.In(p.arena),
		sizePitch:   roundUp(o.Size, cacheLine),
		lengthPitch: roundUp(o.Length, cacheLine),
	}
	p.reserveTemp(4*o.Length*a.sizePitch + 2*(o.Size+queryBlock)*a.lengthPitch)
	return p.split(o.Batch*o.Heads, o.Length*(100+o.Length*o.Size/4), func(s *scratch, from, to int) {
		for i := from; i < to; i++ {
			if o.Backward() {
				a.backward(s, i/o.Heads, i%o.Heads)
			} else {
				a.forward(s, i/o.Heads, i%o.Heads)
			}
		}
	})
}

func (a *attender) workspace(s *scratch) head {
	rest := s.temp
	next := func(rows, pitch int) matrix {
		m := rowMajor(rest[:rows*pitch], pitch)
		rest = rest[rows*pitch:]
		return m
	}
	return head{
		queries: next(a.Length, a.sizePitch),
		keys:    next(a.Length, a.sizePitch),
		values:  next(a.Length, a.sizePitch),
		grads:   next(a.Length, a.sizePitch),
		keysT:   next(a.Size, a.lengthPitch),
		valuesT: next(a.Size, a.lengthPitch),
		shares:  next(queryBlock, a.lengthPitch),
		slopes:  next(queryBlock, a.lengthPitch),
	}
}

// thirds returns a head's part of X or of XGrad, as three matrices [Length,Size].
func (a *attender) thirds(all []float32, example, head int) (queries, keys, values matrix) {
	width := a.Width()
	first := all[example*a.Length*3*width+head*a.Size:]
	return rowMajor(first, 3*width), rowMajor(first[width:], 3*width), rowMajor(first[2*width:], 3*width)
}

// output returns a head's part of Y.
func (a *attender) output(example, head int) matrix {
	return rowMajor(a.y[example*a.Length*a.Width()+head*a.Size:], a.Width())
}

// move copies or transposes a matrix [Length,Size].
func (a *attender) move(loop simd.RowsFunc, to, from matrix) {
	loop(to.values, to.rowStep, from.values, from.rowStep, a.Length, a.Size)
}

// softmax fills h.shares for a block of queries. It returns their number, and that of the keys that they see.
func (a *attender) softmax(s *scratch, h *head, queries matrix, top int) (rows, visible int) {
	rows = min(queryBlock, a.Length-top)
	visible = a.Visible(top + rows - 1)
	s.multiply(a.set, h.shares, queries.from(top), h.keysT, rows, visible, a.Size, false)
	scale := a.Scale()
	for i := range rows {
		whole := h.shares.row(i, visible)
		row := whole[:a.Visible(top+i)]
		clear(whole[len(row):])
		a.set.Combine(row, row, row, simd.Combination{Centre: a.set.Max(row), ScaleA: scale, Floor: lowestScore})
		a.exp(row, row, nil)
		a.set.Combine(row, row, row, simd.Combination{ScaleA: 1 / a.set.Sum(row)})
	}
	return rows, visible
}

func (a *attender) forward(s *scratch, example, head int) {
	h := a.workspace(s)
	queries, keys, values := a.thirds(a.x, example, head)
	a.move(a.set.Transpose, h.keysT, keys)
	a.move(a.set.Pack, h.values, values)
	for top := 0; top < a.Length; top += queryBlock {
		rows, visible := a.softmax(s, &h, queries, top)
		s.multiply(a.set, a.output(example, head).from(top), h.shares, h.values, rows, a.Size, visible, false)
	}
}

func (a *attender) backward(s *scratch, example, head int) {
	h := a.workspace(s)
	queries, keys, values := a.thirds(a.x, example, head)
	a.move(a.set.Pack, h.queries, queries)
	a.move(a.set.Pack, h.keys, keys)
	a.move(a.set.Pack, h.grads, a.output(example, head))
	a.move(a.set.Transpose, h.keysT, keys)
	a.move(a.set.Transpose, h.valuesT, values)
	queryGrads, keyGrads, valueGrads := a.thirds(a.xGrad, example, head)
	for i := range a.Length {
		clear(keyGrads.row(i, a.Size))
		clear(valueGrads.row(i, a.Size))
	}
	scale := a.Scale()
	for top := 0; top < a.Length; top += queryBlock {
		rows, visible := a.softmax(s, &h, h.queries, top)
		// The slopes are first the gradient by the shares, and then that by the dot products.
		s.multiply(a.set, h.slopes, h.grads.from(top), h.valuesT, rows, visible, a.Size, false)
		for i := range rows {
			shares, slopes := h.shares.row(i, visible), h.slopes.row(i, visible)
			_, expected := a.set.Sums(shares, slopes, 0, 0)
			a.set.Combine(slopes, slopes, slopes, simd.Combination{Centre: expected, ScaleA: scale, Floor: noFloor})
			a.mul(slopes, slopes, shares)
		}
		s.multiply(a.set, queryGrads.from(top), h.slopes, h.keys, rows, a.Size, visible, false)
		s.multiply(a.set, keyGrads, h.slopes.transposed(), h.queries.from(top), visible, a.Size, rows, true)
		s.multiply(a.set, valueGrads, h.shares.transposed(), h.grads.from(top), visible, a.Size, rows, true)
	}
}
