package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// transposeStrip emits the transpose of src[w, w*blocks] into dst[w*blocks, w]. For each square block it
// interleaves single values, then pairs, then runs of four. It prefetches the strip that lies ahead values
// further on, because the rows may be a page apart, which no processor follows by itself.
func transposeStrip(w width) {
	function("transposeStrip"+w.String(), "func(dst *float32, dstStride int, src *float32, srcStride, blocks, ahead int)")
	dst, dstStride := param("dst"), paramInBytes("dstStride")
	src, srcStride := param("src"), paramInBytes("srcStride")
	blocks := param("blocks")
	ahead := paramInBytes("ahead")
	Label("block")
	at := GP64()
	MOVQ(src, at)
	rows := groupOf(int(w), func(int) vector {
		row := w.load(Mem{Base: at}, nil, w.vector())
		PREFETCHT1(Mem{Base: at, Index: ahead, Scale: 1})
		ADDQ(srcStride, at)
		return row
	})
	for _, column := range transposed(rows) {
		w.store(column, nil, Mem{Base: dst})
		ADDQ(dstStride, dst)
	}
	ADDQ(Imm(uint64(w.bytes())), src)
	DECQ(blocks)
	JNZ(LabelRef("block"))
	finish()
}

// transposed returns the columns of a square block.
func transposed(rows group) group {
	w := rows.width()
	mix := func(instruction func(...Op), a, b vector, order ...Op) vector {
		out := w.vector()
		instruction(append(order, b, a, out)...)
		return out
	}
	pairs, quads := make(group, w), make(group, w)
	for i := 0; i < int(w); i += 2 {
		pairs[i] = mix(VUNPCKLPS, rows[i], rows[i+1])
		pairs[i+1] = mix(VUNPCKHPS, rows[i], rows[i+1])
	}
	// Run r of quads[4*i+j] is then column 4*r+j, of the four rows from 4*i on.
	for i := 0; i < int(w); i += 4 {
		for j := range 2 {
			quads[i+2*j] = mix(VUNPCKLPD, pairs[i+j], pairs[i+j+2])
			quads[i+2*j+1] = mix(VUNPCKHPD, pairs[i+j], pairs[i+j+2])
		}
	}
	columns := make(group, w)
	for j := range 4 {
		if w == avx2 {
			const lowHalves, highHalves = 0x20, 0x31
			low, high := YMM(), YMM()
			VPERM2F128(Imm(lowHalves), quads[j+4], quads[j], low)
			VPERM2F128(Imm(highHalves), quads[j+4], quads[j], high)
			columns[j], columns[4+j] = low, high
			continue
		}
		const evenRuns, oddRuns = 0x88, 0xdd
		for r, runs := range []uint64{evenRuns, oddRuns} {
			upper := mix(VSHUFF32X4, quads[j], quads[4+j], Imm(runs))
			lower := mix(VSHUFF32X4, quads[8+j], quads[12+j], Imm(runs))
			columns[4*r+j] = mix(VSHUFF32X4, upper, lower, Imm(evenRuns))
			columns[4*r+8+j] = mix(VSHUFF32X4, upper, lower, Imm(oddRuns))
		}
	}
	return columns
}
