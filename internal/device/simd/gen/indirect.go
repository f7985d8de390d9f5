package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// indirectTiles emits a kernel for each height of simd.IndirectTile.
func indirectTiles() {
	for rows := 1; rows <= 6; rows++ {
		indirectTile(avx512, rows, 4)
		indirectTile(avx2, rows, 2)
	}
}

// indirectTile emits a loop over the runs, each of which has that depth. A run's sums are
// stored in c, or added to it.
func indirectTile(w width, rows, vectors int) {
	function(fmt.Sprint("indirect", rows, w.String()),
		"func(c, a, b *float32, starts *int32, runs, depth, strideC, rowA int, adds bool)")
	t := tiler{width: w, strideC: paramInBytes("strideC"), vectors: vectors, sums: make([][]vector, rows)}
	a, b, starts := param("a"), param("b"), param("starts")
	rowA, runs := paramInBytes("rowA"), param("runs")
	lower := GP64()
	LEAQ(Mem{Base: rowA, Index: rowA, Scale: 2}, lower)
	ADDQ(a, lower)
	t.prefetchC()

	Label("run")
	for i := range t.sums {
		for range vectors {
			t.sums[i] = append(t.sums[i], w.zero())
		}
	}
	depth := param("depth")
	Label("step")
	start := GP64()
	MOVLQSX(Mem{Base: starts}, start)
	LEAQ(Mem{Base: b, Index: start, Scale: 4}, start)
	rowB := make([]vector, vectors)
	for j := range rowB {
		rowB[j] = w.load(Mem{Base: start, Disp: w.bytes() * j}, nil, w.vector())
	}
	t.addOuterProduct(a, lower, rowA, rowB)
	ADDQ(Imm(4), a)
	ADDQ(Imm(4), lower)
	ADDQ(Imm(4), starts)
	DECQ(depth)
	JNZ(LabelRef("step"))

	eachOfC := func(visit func(at Mem, sum vector)) {
		c := param("c")
		for _, row := range t.sums {
			for j, sum := range row {
				visit(Mem{Base: c, Disp: w.bytes() * j}, sum)
			}
			ADDQ(t.strideC, c)
		}
	}
	skipUnless("adds", "store")
	eachOfC(func(at Mem, sum vector) { VADDPS(at, sum, sum) })
	Label("store")
	eachOfC(func(at Mem, sum vector) { w.store(sum, nil, at) })
	DECQ(runs)
	JNZ(LabelRef("run"))
	finish()
}
