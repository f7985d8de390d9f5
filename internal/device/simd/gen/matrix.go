package main

import (
	"fmt"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	tileRows  = 6 // simd.TileRows
	rowsAhead = 8 // A row of B is prefetched this long before its use.
)

// widestTile is the most vectors that a tile has in a row.
func (w width) widestTile() int { return int(w) / 4 }

// tiles emits a kernel for each size of tile that the registers can hold.
func tiles() {
	for rows := 1; rows <= tileRows; rows++ {
		for vectors := 1; vectors <= avx512.widestTile(); vectors++ {
			tile(avx512, rows, vectors)
			if vectors <= avx2.widestTile() {
				tile(avx2, rows, vectors)
			}
		}
	}
}

// tile emits c[rows,cols] = a[rows,depth] x b[depth,cols], as simd.Tile describes it. cols
// takes that many vectors, and all the sums are held in registers.
func tile(w width, rows, vectors int) {
	function(fmt.Sprint("tile", rows, "x", vectors, w.String()),
		"func(c, a, b, bias *float32, depth, cols, strideC, rowA, stepA, stepB int, resume, relu bool)")
	t := tiler{
		width:   w,
		cols:    param("cols"),
		strideC: paramInBytes("strideC"),
		vectors: vectors,
		sums:    make([][]vector, rows),
	}
	for i := range t.sums {
		for range vectors {
			t.sums[i] = append(t.sums[i], w.zero())
		}
	}
	t.prefetchC()
	skipUnless("resume", "product")
	t.eachOfC("load", func(at Mem, mask reg.Register, sum vector) { w.load(at, mask, sum) })
	Label("product")
	t.product()
	t.addBias()
	optionalReLU(w, slices.Concat(t.sums...))
	t.eachOfC("store", func(at Mem, mask reg.Register, sum vector) { w.store(sum, mask, at) })
	finish()
}

// optionalReLU applies ReLU if the parameter relu says so.
func optionalReLU(w width, sums []vector) {
	skipUnless("relu", "output")
	floor := w.zero()
	for _, sum := range sums {
		VMAXPS(sum, floor, sum)
	}
	Label("output")
}

// A tiler emits the parts of one tile's kernel.
type tiler struct {
	width
	cols, strideC scalar
	vectors       int
	sums          [][]vector // by row, and by vector within it
}

// prefetchC lets the tile's lines arrive while its sums are computed.
func (t tiler) prefetchC() {
	c := param("c")
	for range t.sums {
		for line := 0; line < t.vectors*t.bytes(); line += 64 {
			prefetchForWriting(Mem{Base: c, Disp: line})
		}
		ADDQ(t.strideC, c)
	}
}

// rowMasks gives each vector of a row its mask. Only the last can be partial.
func (t tiler) rowMasks() []reg.Register {
	masks := make([]reg.Register, t.vectors)
	masks[t.vectors-1] = t.mask(t.cols, int(t.width)*(t.vectors-1))
	return masks
}

// eachOfC visits the tile in memory. Masked stores are slow on AMD processors,
// so a full tile takes a path without them.
func (t tiler) eachOfC(name string, visit func(at Mem, mask reg.Register, sum vector)) {
	walk := func(masks []reg.Register) {
		c := param("c")
		for _, row := range t.sums {
			for j, sum := range row {
				visit(Mem{Base: c, Disp: t.bytes() * j}, masks[j], sum)
			}
			ADDQ(t.strideC, c)
		}
	}
	CMPQ(t.cols, Imm(uint64(int(t.width)*t.vectors)))
	JNE(LabelRef(name + "Partial"))
	walk(make([]reg.Register, t.vectors))
	JMP(LabelRef(name + "Done"))
	Label(name + "Partial")
	walk(t.rowMasks())
	Label(name + "Done")
}

// product emits the loop over the depth. Each step adds a column of A times a row of B to the sums.
func (t tiler) product() {
	a, b := param("a"), param("b")
	depth := param("depth")
	rowA, stepA := paramInBytes("rowA"), paramInBytes("stepA")
	stepB := paramInBytes("stepB")
	// An address can add rowA once or twice, so rows 3 to 5 of A need a base of their own.
	lower := GP64()
	LEAQ(Mem{Base: rowA, Index: rowA, Scale: 2}, lower)
	ADDQ(a, lower)
	// The rows of the tile below usually follow these in memory, and are fetched meanwhile.
	below := GP64()
	LEAQ(Mem{Base: rowA, Index: rowA, Scale: 2}, below)
	ADDQ(lower, below)
	step := func() {
		// B comes from the second-level cache, and its rows usually lie end to end.
		rowBytes := t.vectors * t.bytes()
		for line := 0; line < rowBytes && t.vectors == t.widestTile(); line += 64 {
			PREFETCHT0(Mem{Base: b, Disp: rowsAhead*rowBytes + line})
		}
		rowB := make([]vector, t.vectors)
		for j := range rowB {
			rowB[j] = t.load(Mem{Base: b, Disp: t.bytes() * j}, nil, t.vector())
		}
		t.addOuterProduct(a, lower, rowA, rowB)
		ADDQ(stepA, a)
		ADDQ(stepA, lower)
		ADDQ(stepB, b)
	}
	for _, unroll := range []int{2, 1} {
		loop, done := fmt.Sprint("by", unroll), fmt.Sprint("after", unroll)
		CMPQ(depth, Imm(uint64(unroll)))
		JL(LabelRef(done))
		Label(loop)
		for range unroll {
			step()
		}
		PREFETCHT1(Mem{Base: below})
		ADDQ(Imm(uint64(4*tileRows*unroll)), below)
		SUBQ(Imm(uint64(unroll)), depth)
		CMPQ(depth, Imm(uint64(unroll)))
		JGE(LabelRef(loop))
		Label(done)
	}
}

// addOuterProduct adds a column of A times a row of B to the sums. lower points to the column's fourth row.
func (t tiler) addOuterProduct(a, lower, rowA scalar, rowB []vector) {
	for i, row := range t.sums {
		at := Mem{Base: a}
		if i >= 3 {
			at.Base = lower
		}
		if i%3 > 0 {
			at.Index = rowA
			at.Scale = uint8(i % 3)
		}
		x := t.vector()
		VBROADCASTSS(at, x)
		for j, sum := range row {
			VFMADD231PS(rowB[j], x, sum)
		}
	}
}

// addBias adds bias[cols] to each row, unless the pointer is nil.
func (t tiler) addBias() {
	bias := param("bias")
	TESTQ(bias, bias)
	JZ(LabelRef("activate"))
	for j, mask := range t.rowMasks() {
		v := t.load(Mem{Base: bias, Disp: t.bytes() * j}, mask, t.vector())
		for _, row := range t.sums {
			VADDPS(v, row[j], row[j])
		}
	}
	Label("activate")
}

// peak emits nothing but multiply-adds, 12 vectors a round, to measure the processor's limit.
func peak(w width) {
	function("peak"+w.String(), "func(rounds int)")
	rounds := param("rounds")
	x := w.zero()
	sums := make([]vector, 12)
	for i := range sums {
		sums[i] = w.zero()
	}
	Label("loop")
	for _, sum := range sums {
		VFMADD231PS(x, x, sum)
	}
	DECQ(rounds)
	JNZ(LabelRef("loop"))
	finish()
}
