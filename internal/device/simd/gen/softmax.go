package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// This file emits the loops of simd.Softmax. Each takes two vectors of columns, from rows that
// are softmaxCols values apart. No lane meets another, so both widths give the same bits.

const (
	softmaxCols = 32  // simd.SoftmaxCols
	lowestScore = -50 // simd.LowestScore
)

func softmaxes() {
	for _, w := range []width{avx2, avx512} {
		softmaxColumns(w)
		softmaxGradColumns(w)
	}
}

// A columnWalk goes down the rows of some matrices.
type columnWalk struct {
	width
	offset scalar // of the current row, in bytes
}

// eachRow emits a loop over as many rows as the parameter rows says.
func (c *columnWalk) eachRow(label string, body func()) {
	rows := param("rows")
	c.offset = GP64()
	XORQ(c.offset, c.offset)
	Label(label)
	body()
	ADDQ(U32(4*softmaxCols), c.offset)
	DECQ(rows)
	JNZ(LabelRef(label))
}

func (c *columnWalk) at(matrix scalar, i int) Mem {
	return Mem{Base: matrix, Index: c.offset, Scale: 1, Disp: i * c.bytes()}
}

func (c *columnWalk) get(matrix scalar) group {
	return c.pair(func(i int) vector { return c.load(c.at(matrix, i), nil, c.vector()) })
}

func (c *columnWalk) put(matrix scalar, values group) {
	for i, v := range values {
		c.store(v, nil, c.at(matrix, i))
	}
}

func (c *columnWalk) pair(member func(i int) vector) group { return groupOf(2, member) }

func softmaxColumns(w width) {
	function("softmaxColumns"+w.String(), "func(x *float32, rows int, scale float32)")
	c := columnWalk{width: w}
	x := param("x")
	scale := w.splatParam("scale")
	totals := c.pair(func(int) vector { return w.zero() })
	tops := totals.filled(float32(math.Inf(-1)))
	c.eachRow("maximum", func() { tops.update(VMAXPS, c.get(x), tops) })
	c.eachRow("exponential", func() {
		scores := c.get(x).sub(tops).mul(scale)
		shares := expWithinRange(scores.atLeast(lowestScore)).zeroWhere(scores, less, float32(lowestScore))
		totals.update(VADDPS, totals, shares)
		c.put(x, shares)
	})
	inverses := totals.filled(1).div(totals)
	c.eachRow("divide", func() { c.put(x, c.get(x).mul(inverses)) })
	finish()
}

func softmaxGradColumns(w width) {
	function("softmaxGradColumns"+w.String(), "func(slopes, shares *float32, rows int, scale float32)")
	c := columnWalk{width: w}
	slopes, shares := param("slopes"), param("shares")
	scale := w.splatParam("scale")
	expected := c.pair(func(int) vector { return w.zero() })
	c.eachRow("expect", func() { expected.update(VFMADD231PS, c.get(slopes), c.get(shares)) })
	c.eachRow("subtract", func() { c.put(slopes, c.get(slopes).sub(expected).mul(scale).mul(c.get(shares))) })
	finish()
}
