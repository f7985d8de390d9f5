package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// A cell is 16 channels of one pixel, which take one vector of AVX-512 or two of AVX2.
const (
	cellValues = 16
	cellBytes  = 4 * cellValues
)

// blocked emits the loops of simd.Blocked.
func blocked() {
	for _, w := range []width{avx2, avx512} {
		moveCells(w, true)
		moveCells(w, false)
		winogradTransforms(w)
	}
	// AVX2 has too few registers for a whole tile, and so takes a few of its rows at a time.
	cellProduct{avx2, false}.emit("cellsTall", 6, 5, 5)
	cellProduct{avx2, false}.emit("cellsShort", 4, 4)
	cellProduct{avx2, true}.emit("cellsTransposed", 6, 5, 5)
	cellProduct{avx512, false}.emit("cellsTall", 16)
	cellProduct{avx512, false}.emit("cellsShort", 8)
	cellProduct{avx512, true}.emit("cellsTransposed", 16)
}

// offsetAt loads an int32 into a new register.
func offsetAt(at Mem) scalar {
	offset := GP64()
	MOVLQSX(at, offset)
	return offset
}

// valueAt returns the address of values[offset].
func valueAt(values, offset scalar) Mem { return Mem{Base: values, Index: offset, Scale: 4} }

// addressOf puts an address in a new register.
func addressOf(at Mem) scalar {
	address := GP64()
	LEAQ(at, address)
	return address
}

// moveCells emits a copy from planes to one vector of each listed cell, or back. It transposes
// a square of as many pixels as a vector has lanes. The last square overlaps the one before it.
func moveCells(w width, toCells bool) {
	name := "fromCells"
	if toCells {
		name = "toCells"
	}
	function(name+w.String(), "func(cells *float32, at *int32, planes *float32, stride, channels, pixels int)")
	cells, at, planes := param("cells"), param("at"), param("planes")
	stride, channels, pixels := paramInBytes("stride"), param("channels"), param("pixels")
	last := addressOf(Mem{Base: pixels, Disp: -int(w)})
	pixel := GP64()
	XORQ(pixel, pixel)
	cell := func(i int) Mem { return valueAt(cells, offsetAt(valueAt(at, pixel).Offset(4*i))) }
	rows := make([]vector, w)
	eachChannel := func(visit func(at Mem, row vector)) {
		plane := addressOf(valueAt(planes, pixel))
		for c, row := range rows {
			CMPQ(channels, Imm(uint64(c)))
			JLE(LabelRef("noMoreChannels"))
			visit(Mem{Base: plane}, row)
			ADDQ(stride, plane)
		}
		Label("noMoreChannels")
	}

	Label("square")
	CMPQ(pixel, last)
	CMOVQGT(last, pixel)
	if toCells {
		for c := range rows {
			rows[c] = w.zero()
		}
		eachChannel(func(at Mem, row vector) { w.load(at, nil, row) })
		for i, row := range transposed(rows) {
			w.store(row, nil, cell(i))
		}
	} else {
		for i := range rows {
			rows[i] = w.load(cell(i), nil, w.vector())
		}
		rows = transposed(rows)
		eachChannel(func(at Mem, row vector) { w.store(row, nil, at) })
	}
	ADDQ(Imm(uint64(w)), pixel)
	CMPQ(pixel, pixels)
	JL(LabelRef("square"))
	finish()
}

// A cellProduct emits a kernel for simd.CellProduct.
type cellProduct struct {
	width
	transposed bool
}

// emit writes the loop over the tiles. A tile is computed in parts, which have those numbers of rows.
func (p cellProduct) emit(name string, parts ...int) {
	function(name+p.String(),
		"func(c, a, b *float32, atC, atA, atB, runs *int32, tiles, runCount, depth int, resume bool, "+
			"ahead *uintptr, stretches int) (left int)")
	tile := GP64()
	XORQ(tile, tile)
	ahead := lookahead{param("ahead"), param("stretches")}
	Label("tile")
	first := 0
	for _, part := range parts {
		p.part(tile, ahead, first, part)
		first += part
	}
	INCQ(tile)
	CMPQ(tile, param("tiles"))
	JL(LabelRef("tile"))
	Store(ahead.left, ReturnIndex(0))
	finish()
}

// A lookahead is the registers for a simd.Lookahead.
type lookahead struct{ list, left scalar }

// next takes an address from the list. Once that is empty, it gives one that is about to be read anyway.
func (l lookahead) next(label string, otherwise scalar) scalar {
	address := addressOf(Mem{Base: otherwise})
	TESTQ(l.left, l.left)
	JZ(LabelRef(label))
	MOVQ(Mem{Base: l.list}, address)
	ADDQ(Imm(8), l.list)
	DECQ(l.left)
	Label(label)
	return address
}

// part computes some rows of a tile, from the first on.
func (p cellProduct) part(tile scalar, ahead lookahead, first, rows int) {
	label := func(name string) string { return fmt.Sprint(name, first) }
	start := func(values, list string) scalar {
		return addressOf(valueAt(param(values), offsetAt(valueAt(param(list), tile))))
	}
	c, a, b := start("c", "atC"), start("a", "atA"), start("b", "atB")
	sums := make([][]vector, rows)
	for i := range sums {
		for range cellBytes / p.bytes() {
			sums[i] = append(sums[i], p.zero())
		}
	}
	eachOfC := func(visit func(at Mem, sum vector)) {
		for i, row := range sums {
			for j, sum := range row {
				visit(Mem{Base: c, Disp: (first+i)*cellBytes + j*p.bytes()}, sum)
			}
		}
	}
	skipUnless("resume", label("runs"))
	eachOfC(func(at Mem, sum vector) { p.load(at, nil, sum) })

	rowA, stepA := cellBytes, 4
	if p.transposed {
		rowA, stepA = stepA, rowA
	}
	Label(label("runs"))
	runs, runCount := param("runs"), param("runCount")
	Label(label("run"))
	column := addressOf(valueAt(a, offsetAt(Mem{Base: runs})))
	depth := param("depth")
	line := ahead.next(label("ahead"), b)
	step := func(k int) {
		PREFETCHT1(Mem{Base: line, Disp: k * cellBytes})
		cell := make([]vector, len(sums[0]))
		for j := range cell {
			cell[j] = p.load(Mem{Base: b, Disp: k*cellBytes + j*p.bytes()}, nil, p.vector())
		}
		for i, row := range sums {
			p.addMultiple(row, Mem{Base: column, Disp: (first+i)*rowA + k*stepA}, cell)
		}
	}
	for _, unroll := range []int{4, 1} {
		loop, done := label(fmt.Sprint("by", unroll, "From")), label(fmt.Sprint("after", unroll, "From"))
		CMPQ(depth, Imm(uint64(unroll)))
		JL(LabelRef(done))
		Label(loop)
		for k := range unroll {
			step(k)
		}
		ADDQ(I32(unroll*stepA), column)
		ADDQ(I32(unroll*cellBytes), b)
		ADDQ(I32(unroll*cellBytes), line)
		SUBQ(Imm(uint64(unroll)), depth)
		CMPQ(depth, Imm(uint64(unroll)))
		JGE(LabelRef(loop))
		Label(done)
	}
	ADDQ(Imm(4), runs)
	DECQ(runCount)
	JNZ(LabelRef(label("run")))
	eachOfC(func(at Mem, sum vector) { p.store(sum, nil, at) })
}

// addMultiple adds one value from memory times a cell to the sums.
func (w width) addMultiple(sums []vector, value Mem, vectors []vector) {
	if w == avx512 {
		VFMADD231PS_BCST(value, vectors[0], sums[0])
		return
	}
	x := w.vector()
	VBROADCASTSS(value, x)
	for j, sum := range sums {
		VFMADD231PS(vectors[j], x, sum)
	}
}
