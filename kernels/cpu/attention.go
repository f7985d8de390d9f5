package cpu

import (
	"math"
	"slices"

	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

func init() { register((*program).attention) }

// queryBlock is the number of queries whose scores a thread holds at once. With a causal
// mask, a block skips the keys that none of its queries sees.
const queryBlock = simd.SoftmaxCols

// hidden is the scores of a key for queries that do not see it.
var hidden = slices.Repeat([]float32{float32(math.Inf(-1))}, queryBlock)

// An attender computes one head of one example at a time.
type attender struct {
	plan.Attention
	set         *simd.Set
	x, y, xGrad []float32
	sizePitch   int // This is Size, rounded up to whole vectors.
}

// A head is the working memory for one head. Scores have a row for each key and a column for
// each query, so that the softmax of many queries is taken at once.
type head struct {
	keys, values   matrix // [Length,Size]
	queries, grads matrix // [queryBlock,Size]
	transposed     matrix // [Size,queryBlock]
	shares, slopes matrix // [Length,queryBlock]
}

func (p *program) attention(o plan.Attention) kernel {
	a := &attender{
		Attention: o,
		set:       p.set,
		x:         o.X.In(p.arena),
		y:         o.Y.In(p.arena),
		xGrad:     o.XGrad.In(p.arena),
		sizePitch: roundUp(o.Size, cacheLine),
	}
	p.reserveTemp(2*(o.Length+queryBlock)*a.sizePitch + (o.Size+2*o.Length)*queryBlock)
	return p.splitFinely(o.Batch*o.Heads, o.Length*(20+o.Length*o.Size/4), func(s *scratch, from, to int) {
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
		keys:       next(a.Length, a.sizePitch),
		values:     next(a.Length, a.sizePitch),
		queries:    next(queryBlock, a.sizePitch),
		grads:      next(queryBlock, a.sizePitch),
		transposed: next(a.Size, queryBlock),
		shares:     next(a.Length, queryBlock),
		slopes:     next(a.Length, queryBlock),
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

// move copies or transposes a matrix [rows,Size].
func (a *attender) move(loop simd.RowsFunc, to, from matrix, rows int) {
	loop(to.values, to.rowStep, from.values, from.rowStep, rows, a.Size)
}

// block returns the number of queries in the block that starts at top, and that of the keys that they see.
func (a *attender) block(top int) (count, visible int) {
	count = min(queryBlock, a.Length-top)
	return count, a.Visible(top + count - 1)
}

// dots sets out[visible,queryBlock] to the dot products of each of rows with each of a block's columns,
// which are count rows of another matrix.
func (a *attender) dots(s *scratch, h *head, out, rows, columns matrix, top int) {
	count, visible := a.block(top)
	if count < queryBlock {
		clear(h.transposed.values) // What other kernels left there could be slow to compute with.
	}
	a.move(a.set.Transpose, h.transposed, columns, count)
	s.multiply(a.set, out, rows, h.transposed, visible, queryBlock, a.Size, false)
}

// softmax fills h.shares for the block that starts at top, which has those queries.
func (a *attender) softmax(s *scratch, h *head, queries matrix, top int) {
	_, visible := a.block(top)
	a.dots(s, h, h.shares, h.keys, queries, top)
	for key := a.Visible(top); key < visible; key++ {
		copy(h.shares.row(key, key-top), hidden)
	}
	a.set.SoftmaxColumns(h.shares.values[:visible*queryBlock], a.Scale())
}

func (a *attender) forward(s *scratch, example, head int) {
	h := a.workspace(s)
	queries, keys, values := a.thirds(a.x, example, head)
	a.move(a.set.Pack, h.keys, keys, a.Length)
	a.move(a.set.Pack, h.values, values, a.Length)
	for top := 0; top < a.Length; top += queryBlock {
		count, visible := a.block(top)
		a.softmax(s, &h, queries.from(top), top)
		output := a.output(example, head).from(top)
		s.multiply(a.set, output, h.shares.transposed(), h.values, count, a.Size, visible, false)
	}
}

// backward takes the last block first. That sees every key, so the other blocks add to its results.
func (a *attender) backward(s *scratch, example, head int) {
	h := a.workspace(s)
	queries, keys, values := a.thirds(a.x, example, head)
	a.move(a.set.Pack, h.keys, keys, a.Length)
	a.move(a.set.Pack, h.values, values, a.Length)
	queryGrads, keyGrads, valueGrads := a.thirds(a.xGrad, example, head)
	last := (a.Length - 1) / queryBlock * queryBlock
	for top := last; top >= 0; top -= queryBlock {
		count, visible := a.block(top)
		a.move(a.set.Pack, h.queries, queries.from(top), count)
		a.move(a.set.Pack, h.grads, a.output(example, head).from(top), count)
		a.softmax(s, &h, h.queries, top)
		// The slopes are first the gradient by the shares, and then that by the dot products.
		a.dots(s, &h, h.slopes, h.values, h.grads, top)
		a.set.SoftmaxGradColumns(h.slopes.values[:visible*queryBlock], h.shares.values, a.Scale())
		s.multiply(a.set, queryGrads.from(top), h.slopes.transposed(), h.keys, count, a.Size, visible, false)
		s.multiply(a.set, keyGrads, h.slopes, h.queries, visible, a.Size, count, top < last)
		s.multiply(a.set, valueGrads, h.shares, h.grads, visible, a.Size, count, top < last)
	}
}
