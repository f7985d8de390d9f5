package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// tile emits the product kernel for rows x 8*vectors sums, all held in registers.
func tile(rows, vectors int) {
	function(fmt.Sprintf("tile%dx%d", rows, 8*vectors),
		"func(c, a, b, bias *float32, depth, cols, strideC, rowA, stepA int, resume, relu bool)")
	t := tiler{cols: param("cols"), strideC: stride("strideC"), vectors: vectors, sums: make([][]vector, rows)}
	for i := range t.sums {
		for range vectors {
			t.sums[i] = append(t.sums[i], zero())
		}
	}
	skipUnless("resume", "product")
	t.eachOfC("load", func(at Mem, mask, sum vector) { load(at, mask, sum) })
	Label("product")
	t.product()
	t.addBias()
	skipUnless("relu", "output")
	floor := zero()
	for _, row := range t.sums {
		for _, sum := range row {
			VMAXPS(sum, floor, sum)
		}
	}
	Label("output")
	t.eachOfC("store", func(at Mem, mask, sum vector) { store(sum, mask, at) })
	finish()
}

type tiler struct {
	cols, strideC scalar
	vectors       int
	sums          [][]vector
}

func skipUnless(flag, label string) {
	r := Load(Param(flag), GP8())
	TESTB(r, r)
	JZ(LabelRef(label))
}

// masksAcross gives each vector of a row its mask. Only the last can be partial.
func (t tiler) masksAcross() []vector {
	across := make([]vector, t.vectors)
	across[t.vectors-1] = maskOf(t.cols, 8*(t.vectors-1))
	return across
}

// eachOfC visits the tile in memory. Masked stores are slow on AMD processors,
// so a full tile takes a path without them.
func (t tiler) eachOfC(name string, visit func(at Mem, mask, sum vector)) {
	walk := func(across []vector) {
		c := param("c")
		for _, row := range t.sums {
			for j, sum := range row {
				visit(Mem{Base: c, Disp: 32 * j}, across[j], sum)
			}
			ADDQ(t.strideC, c)
		}
	}
	CMPQ(t.cols, Imm(uint64(8*t.vectors)))
	JNE(LabelRef(name + "Partial"))
	walk(make([]vector, t.vectors))
	JMP(LabelRef(name + "Done"))
	Label(name + "Partial")
	walk(t.masksAcross())
	Label(name + "Done")
}

func (t tiler) product() {
	a, b, depth, rowA, stepA := param("a"), param("b"), param("depth"), stride("rowA"), stride("stepA")
	lower := GP64() // row 3 of A
	LEAQ(Mem{Base: rowA, Index: rowA, Scale: 2}, lower)
	ADDQ(a, lower)
	step := func(k int) {
		across := make([]vector, t.vectors)
		for j := range across {
			across[j] = load(Mem{Base: b, Disp: 64*k + 32*j}, nil, YMM())
		}
		for i, row := range t.sums {
			at := Mem{Base: []scalar{a, lower}[i/3]}
			if i%3 > 0 {
				at.Index, at.Scale = rowA, uint8(i%3)
			}
			x := YMM()
			VBROADCASTSS(at, x)
			for j, sum := range row {
				VFMADD231PS(across[j], x, sum)
			}
		}
		ADDQ(stepA, a)
		ADDQ(stepA, lower)
	}
	for _, unroll := range []int{4, 1} {
		loop, done := fmt.Sprint("by", unroll), fmt.Sprint("after", unroll)
		CMPQ(depth, Imm(uint64(unroll)))
		JL(LabelRef(done))
		Label(loop)
		for k := range unroll {
			step(k)
		}
		ADDQ(U32(64*unroll), b)
		SUBQ(Imm(uint64(unroll)), depth)
		CMPQ(depth, Imm(uint64(unroll)))
		JGE(LabelRef(loop))
		Label(done)
	}
}

func (t tiler) addBias() {
	bias := param("bias")
	TESTQ(bias, bias)
	JZ(LabelRef("activate"))
	for j, mask := range t.masksAcross() {
		v := load(Mem{Base: bias, Disp: 32 * j}, mask, YMM())
		for _, row := range t.sums {
			VADDPS(v, row[j], row[j])
		}
	}
	Label("activate")
}

func moveRows(name string, adding bool) {
	function(name, "func(dst *float32, dstStride int, src *float32, srcStride, rows, cols int)")
	dst, dstStride, src, srcStride := param("dst"), stride("dstStride"), param("src"), stride("srcStride")
	rows, cols := param("rows"), param("cols")
	loop := func(name string, across ...vector) {
		Label(name)
		for j, mask := range across {
			v, to := load(Mem{Base: src, Disp: 32 * j}, mask, YMM()), Mem{Base: dst, Disp: 32 * j}
			if adding {
				v = add(v, to)
			}
			store(v, nil, to)
		}
		ADDQ(srcStride, src)
		ADDQ(dstStride, dst)
		DECQ(rows)
		JNZ(LabelRef(name))
		finish()
	}
	CMPQ(cols, Imm(8))
	JG(LabelRef("wide"))
	loop("one", maskOf(cols, 0))
	Label("wide")
	loop("two", nil, maskOf(cols, 8))
}

// transposeStrip turns 8 rows of 8*blocks values into 8*blocks rows of 8.
func transposeStrip() {
	function("transposeStrip", "func(dst *float32, dstStride int, src *float32, srcStride, blocks int)")
	dst, dstStride, src, srcStride := param("dst"), stride("dstStride"), param("src"), stride("srcStride")
	blocks := param("blocks")
	Label("block")
	var rows, pairs, quads [8]vector
	at := GP64()
	MOVQ(src, at)
	for i := range rows {
		rows[i] = load(Mem{Base: at}, nil, YMM())
		ADDQ(srcStride, at)
	}
	for i := 0; i < 8; i += 2 {
		pairs[i], pairs[i+1] = apply(VUNPCKLPS, rows[i], rows[i+1]), apply(VUNPCKHPS, rows[i], rows[i+1])
	}
	for i := 0; i < 8; i += 4 {
		for j := range 2 {
			quads[i+2*j] = apply(VUNPCKLPD, pairs[i+j], pairs[i+j+2])
			quads[i+2*j+1] = apply(VUNPCKHPD, pairs[i+j], pairs[i+j+2])
		}
	}
	for _, halves := range []uint64{0x20, 0x31} {
		for j := range 4 {
			column := YMM()
			VPERM2F128(Imm(halves), quads[j+4], quads[j], column)
			store(column, nil, Mem{Base: dst})
			ADDQ(dstStride, dst)
		}
	}
	ADDQ(Imm(32), src)
	DECQ(blocks)
	JNZ(LabelRef("block"))
	finish()
}
