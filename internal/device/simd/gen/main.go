// Command gen writes the amd64 assembly of package simd. It is a module of its
// own so that avo stays out of users' builds.
//
// Each call of an avo function in capitals emits that instruction. As in Go's assembly,
// the destination is the last operand.
package main

import . "github.com/mmcloughlin/avo/build"

func main() {
	emitMaskTable()
	tiles()
	indirectTiles()
	blocked()
	planes()
	sparseProducts()
	bf16Products()
	peak(avx2)
	peak(avx512)
	moveRows("copyRowsAVX2", false)
	moveRows("addRowsAVX2", true)
	packRows()
	evenColumns()
	moveListedRows("copyListedRowsAVX2", false)
	moveListedRows("addListedRowsAVX2", true)
	noise()
	dropout()
	compress(avx2)
	compress(avx512)
	maxPool2x2("maxPool2x2AVX2", false)
	maxPool2x2("maxPool2x2GradAVX2", true)
	transposeStrip(avx2)
	transposeStrip(avx512)
	pixels()
	sum()
	norms()
	layerNorms()
	softmaxes()
	maps()
	updates()
	rounding()
	emitConstants()
	Generate()
}
