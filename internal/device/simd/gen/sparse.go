package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// compress emits the conversion of x[rows,cols] to simd.SparseRows. It makes a flag for each value
// that is not zero. table gives, for each byte of flags, the positions of its set bits.
func compress(w width) {
	function("compress"+w.String(),
		"func(values *float32, indexes *uint8, ends *int32, x *float32, strideX, rows, cols int, table *uint64)")
	values, indexes, ends := param("values"), param("indexes"), param("ends")
	table := param("table")
	row := param("x")
	rows := param("rows")
	count := GP64()  // of the values listed so far
	eights := GP64() // 8 in every byte
	zeros := w.zero()
	XORQ(count, count)
	MOVQ(U64(0x0808080808080808), eights)
	Label("row")
	x := GP64()
	first := GP64() // in every byte, the column of the next flag
	cols := param("cols")
	rowBytes := paramInBytes("cols")
	MOVQ(row, x)
	XORQ(first, first)
	// list appends the columns of those of the next eight flags that are set.
	list := func(flags scalar) {
		found := GP64()
		MOVQ(Mem{Base: table, Index: flags, Scale: 8}, found)
		ADDQ(first, found)
		MOVQ(found, Mem{Base: indexes, Index: count, Scale: 1})
		POPCNTQ(flags, flags)
		ADDQ(flags, count)
		ADDQ(eights, first)
	}
	w.sweep(cols, func(mask reg.Register) {
		v := w.load(Mem{Base: x}, mask, w.vector())
		flags := GP64()
		out := Mem{Base: values, Index: count, Scale: 4}
		PREFETCHT1(Mem{Base: x, Index: rowBytes, Scale: 1}) // for the next call
		if w == avx2 {
			order := YMM()
			VMOVMSKPS(compare(v, notEqual, zeros), flags.As32())
			VPMOVZXBD(Mem{Base: table, Index: flags, Scale: 8}, order)
			VPERMPS(v, order, v)
			VMOVUPS(v, out)
			list(flags)
			return
		}
		kept := K()
		low := GP64() // the first eight flags
		VCMPPS(Imm(notEqual), zeros, v, kept)
		VCOMPRESSPS(v, kept, v)
		VMOVUPS(v, out)
		KMOVW(kept, flags.As32())
		KMOVB(kept, low.As32())
		SHRL(Imm(8), flags.As32())
		list(low)
		list(flags)
	}, func() { ADDQ(Imm(uint64(w.bytes())), x) })
	MOVL(count.As32(), Mem{Base: ends})
	ADDQ(Imm(4), ends)
	ADDQ(paramInBytes("strideX"), row)
	DECQ(rows)
	JNZ(LabelRef("row"))
	finish()
}

// sparseProducts emits a kernel for each width of panel, from simd.MinSparseCols to a Set's SparseCols.
func sparseProducts() {
	for vectors := 2; vectors <= 14; vectors++ {
		if vectors >= 4 {
			sparseProduct(avx2, vectors)
		}
		if vectors <= 8 {
			sparseProduct(avx512, vectors)
		}
	}
}

// prefetchAhead emits what simd.Ahead describes for one row of c. Each row that it fetches has that many bytes.
func prefetchAhead(ahead scalar, bytes int) {
	rows := param("aheadRows")
	TESTQ(rows, rows)
	JZ(LabelRef("prefetched"))
	Label("prefetch")
	for line := 0; line < bytes; line += 64 {
		PREFETCHT1(Mem{Base: ahead, Disp: line})
	}
	ADDQ(paramInBytes("aheadStride"), ahead)
	DECQ(rows)
	JNZ(LabelRef("prefetch"))
	Label("prefetched")
}

// sparseProduct emits c[rows,cols] = a[rows,depth] x b[depth,cols], where a is a simd.SparseRows
// and cols takes that many vectors. The last vector of c ends at its last column, overlapping
// the one before it.
func sparseProduct(w width, vectors int) {
	function(fmt.Sprint("sparse", vectors, w.String()),
		"func(c, values *float32, indexes *uint8, ends *int32, b, bias *float32, "+
			"rows, cols, strideC int, resume, relu bool, ahead *float32, aheadStride, aheadRows int)")
	c := param("c")
	values, indexes, ends := param("values"), param("indexes"), param("ends")
	b := param("b")
	rows, cols := param("rows"), param("cols")
	strideC := paramInBytes("strideC")
	next := GP64() // the index of the next value of a
	// at is the address of the j'th vector of a row.
	at := func(row scalar, j int) Mem {
		if j == vectors-1 {
			return Mem{Base: row, Index: cols, Scale: 4, Disp: -w.bytes()}
		}
		return Mem{Base: row, Disp: w.bytes() * j}
	}
	XORQ(next, next)
	ahead := param("ahead")
	Label("row")
	below := GP64()
	LEAQ(Mem{Base: c, Index: strideC, Scale: 2}, below)
	for line := 0; line < vectors*w.bytes(); line += 64 {
		prefetchForWriting(Mem{Base: below, Disp: line})
	}
	prefetchAhead(ahead, vectors*w.bytes())
	sums := make([]vector, vectors)
	for j := range sums {
		sums[j] = w.zero()
	}
	skipUnless("resume", "product")
	for j, sum := range sums {
		VMOVUPS(at(c, j), sum)
	}
	Label("product")
	end := GP64()
	MOVLQZX(Mem{Base: ends}, end)
	CMPQ(next, end)
	JEQ(LabelRef("bias"))
	Label("loop")
	row := GP64() // of b
	x := w.vector()
	MOVBQZX(Mem{Base: indexes, Index: next, Scale: 1}, row)
	VBROADCASTSS(Mem{Base: values, Index: next, Scale: 4}, x)
	IMUL3Q(U32(vectors*w.bytes()), row, row)
	ADDQ(b, row)
	for j, sum := range sums {
		VFMADD231PS(Mem{Base: row, Disp: w.bytes() * j}, x, sum)
	}
	INCQ(next)
	CMPQ(next, end)
	JNE(LabelRef("loop"))

	Label("bias")
	bias := param("bias")
	TESTQ(bias, bias)
	JZ(LabelRef("activate"))
	for j, sum := range sums {
		VADDPS(at(bias, j), sum, sum)
	}
	Label("activate")
	optionalReLU(w, sums)
	for j, sum := range sums {
		VMOVUPS(sum, at(c, j))
	}
	ADDQ(strideC, c)
	ADDQ(Imm(4), ends)
	DECQ(rows)
	JNZ(LabelRef("row"))
	finish()
}
