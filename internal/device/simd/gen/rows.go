package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// moveRows emits a copy or an addition of src[rows,cols] to dst[rows,cols], for up to 16 columns.
// It reads only the columns of src, but stores whole vectors.
func moveRows(name string, adding bool) {
	function(name, "func(dst *float32, dstStride int, src *float32, srcStride, rows, cols int)")
	dst, dstStride := param("dst"), paramInBytes("dstStride")
	src, srcStride := param("src"), paramInBytes("srcStride")
	rows, cols := param("rows"), param("cols")
	// loop takes the mask of each vector of a row.
	loop := func(name string, masks ...vector) {
		Label(name)
		for j, mask := range masks {
			v := load(Mem{Base: src, Disp: 32 * j}, mask, YMM())
			to := Mem{Base: dst, Disp: 32 * j}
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

// packRows emits a copy of src[rows,cols] to dst[rows,cols], for rows of whole vectors. It
// prefetches, because the rows may be a page apart, which no processor follows by itself.
func packRows() {
	function("packRowsAVX2", "func(dst *float32, dstStride int, src *float32, srcStride, rows, cols int)")
	dst, dstStride := param("dst"), paramInBytes("dstStride")
	src, srcStride := param("src"), paramInBytes("srcStride")
	rows := param("rows")
	bytes := paramInBytes("cols")
	Label("row")
	at, ahead := GP64(), GP64()
	XORQ(at, at)
	LEAQ(Mem{Base: src, Index: srcStride, Scale: 8}, ahead)
	Label("vector")
	PREFETCHT0(Mem{Base: ahead, Index: at, Scale: 1})
	store(load(Mem{Base: src, Index: at, Scale: 1}, nil, YMM()), nil, Mem{Base: dst, Index: at, Scale: 1})
	ADDQ(Imm(32), at)
	CMPQ(at, bytes)
	JL(LabelRef("vector"))
	ADDQ(srcStride, src)
	ADDQ(dstStride, dst)
	DECQ(rows)
	JNZ(LabelRef("row"))
	finish()
}

// evenColumns emits a copy of every other column of src[rows,2*cols] to dst[rows,cols], for rows of whole vectors.
func evenColumns() {
	function("evenColumnsAVX2", "func(dst *float32, dstStride int, src *float32, srcStride, rows, cols int)")
	dst, dstStride := param("dst"), paramInBytes("dstStride")
	src, srcStride := param("src"), paramInBytes("srcStride")
	rows := param("rows")
	bytes := paramInBytes("cols")
	Label("row")
	at := GP64()
	XORQ(at, at)
	Label("vector")
	const evenLanes, pairsInOrder = 0x88, 0xd8
	even := load(Mem{Base: src, Index: at, Scale: 2}, nil, YMM())
	VSHUFPS(Imm(evenLanes), Mem{Base: src, Index: at, Scale: 2, Disp: 32}, even, even)
	VPERMPD(Imm(pairsInOrder), even, even)
	store(even, nil, Mem{Base: dst, Index: at, Scale: 1})
	ADDQ(Imm(32), at)
	CMPQ(at, bytes)
	JL(LabelRef("vector"))
	ADDQ(srcStride, src)
	ADDQ(dstStride, dst)
	DECQ(rows)
	JNZ(LabelRef("row"))
	finish()
}
