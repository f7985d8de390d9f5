package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// nonzero lists the indexes of the values that are not zero. table gives, for each
// byte of flags, the positions of its set bits.
func nonzero() {
	function("nonzeroAVX2", "func(indexes *int32, x []float32, table *uint64) int")
	indexes, x, table, count, first, none := param("indexes"), base("x"), param("table"), GP64(), zero(), zero()
	XORQ(count, count)
	sweep(length("x"), func(mask vector) {
		flags, found := GP64(), YMM()
		VMOVMSKPS(compare(load(Mem{Base: x}, mask, YMM()), notEqual, none), flags.As32())
		VPMOVZXBD(Mem{Base: table, Index: flags, Scale: 8}, found)
		store(apply(VPADDD, found, first), nil, Mem{Base: indexes, Index: count, Scale: 4})
		POPCNTQ(flags, flags)
		ADDQ(flags, count)
	}, func() {
		VPADDD(bits(8), first, first)
		ADDQ(Imm(32), x)
	})
	Store(count, ReturnIndex(0))
	finish()
}

// sparseRow emits c = the sum over the listed k of a[k] * row k of b. The last
// vector ends at the last column, overlapping the one before it.
func sparseRow(vectors int) {
	function(fmt.Sprint("sparse", vectors), "func(c, a, b *float32, indexes *int32, count, cols, strideB int)")
	c, a, b, indexes, count := param("c"), param("a"), param("b"), param("indexes"), param("count")
	cols, strideB := param("cols"), stride("strideB")
	sums := make([]vector, vectors)
	for j := range sums {
		sums[j] = zero()
	}
	at := func(row scalar, j int) Mem {
		if j == vectors-1 {
			return Mem{Base: row, Index: cols, Scale: 4, Disp: -32}
		}
		return Mem{Base: row, Disp: 32 * j}
	}
	TESTQ(count, count)
	JZ(LabelRef("done"))
	Label("loop")
	row, x := GP64(), YMM()
	MOVLQZX(Mem{Base: indexes}, row)
	VBROADCASTSS(Mem{Base: a, Index: row, Scale: 4}, x)
	IMULQ(strideB, row)
	ADDQ(b, row)
	for j, sum := range sums {
		VFMADD231PS(at(row, j), x, sum)
	}
	ADDQ(Imm(4), indexes)
	DECQ(count)
	JNZ(LabelRef("loop"))
	Label("done")
	for j, sum := range sums {
		store(sum, nil, at(c, j))
	}
	finish()
}
