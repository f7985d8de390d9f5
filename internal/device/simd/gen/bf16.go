package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// This file emits the loops of simd.BF16, whose comments describe tiles and panels.

const (
	tileSide      = 16 // rows of a tile, and words in each
	tileRowBytes  = 4 * tileSide
	tileBytes     = tileSide * tileRowBytes
	stepBytes     = 2 * tileBytes // of a panel
	panelRowBytes = 2 * tileRowBytes
)

const multiplySignature = "func(c *float32, strideC int, a, b *float32, steps, panels int)"

func bf16Products() {
	interleaving := GLOBL("interleaving", RODATA|NOPTR)
	for i := range 32 {
		DATA(2*i, U16(i/2+i%2*16))
	}
	for _, transposes := range []bool{false, true} {
		packPairs("Along", transposes, pairsAlong)
		packPairs("Down", transposes, func(source *rowSource) vector { return pairsDown(source, interleaving) })
	}
	multiplyAMX()
	multiplyBF16()
}

// A rowSource goes down a matrix, and prefetches the part from which the next tile below is made.
type rowSource struct{ at, stride, ahead scalar }

func (s *rowSource) load(offset int, to reg.VecPhysical) {
	VMOVUPS(Mem{Base: s.at, Disp: offset}, to)
	PREFETCHT1(Mem{Base: s.at, Index: s.ahead, Scale: 1, Disp: offset})
}

// pairsAlong rounds 32 values of one row.
func pairsAlong(source *rowSource) vector {
	source.load(0, reg.Z30)
	source.load(64, reg.Z31)
	ADDQ(source.stride, source.at)
	convertToBF16(reg.Z30, reg.Z31, reg.Z31)
	pairs := ZMM()
	VMOVAPS(reg.Z31, pairs)
	return pairs
}

// pairsDown rounds 16 values of two rows, and pairs each with the one below it.
func pairsDown(source *rowSource, interleaving Mem) vector {
	for _, row := range []reg.VecPhysical{reg.Z30, reg.Z31} {
		source.load(0, row)
		ADDQ(source.stride, source.at)
	}
	convertToBF16(reg.Z30, reg.Z31, reg.Z31)
	pairs := avx512.load(interleaving, nil, ZMM())
	VPERMW(reg.Z31, pairs, pairs)
	return pairs
}

// packPairs emits the making of one tile, from a function that makes each of its rows or else each of its columns.
func packPairs(name string, transposes bool, nextPairs func(*rowSource) vector) {
	if transposes {
		name += "Transposed"
	}
	function("pairs"+name, "func(tile, src *float32, stride int)")
	tile := param("tile")
	source := &rowSource{at: param("src"), stride: paramInBytes("stride"), ahead: paramInBytes("stride")}
	SHLQ(Imm(5), source.ahead)
	rows := groupOf(tileSide, func(int) vector { return nextPairs(source) })
	if transposes {
		rows = transposed(rows)
	}
	for i, row := range rows {
		VMOVUPS(row, Mem{Base: tile, Disp: i * tileRowBytes})
	}
	finish()
}

// multiplyAMX keeps 32 x 32 sums in four tiles. The other four hold a step of each panel.
func multiplyAMX() {
	// The first palette is the usual one. It is followed by the width of each tile, and then its height.
	configuration := GLOBL("tileSizes", RODATA|NOPTR)
	DATA(0, U64(1))
	for i := range 8 {
		DATA(16+2*i, U16(tileRowBytes))
	}
	for i := range 8 {
		DATA(48+i, U8(tileSide))
	}
	DATA(56, U64(0))

	function("multiplyAMX", multiplySignature)
	a, b, c, strideC, packedStride, lower := reg.RAX, reg.RBX, reg.RCX, reg.RDX, reg.RSI, reg.RDI
	sums := [2][2]tileRegister{{0, 1}, {2, 3}}
	tilesA, tilesB := [2]tileRegister{4, 5}, [2]tileRegister{6, 7}
	LEAQ(configuration, a)
	configureTiles(a)
	MOVQ(param("b"), b)
	MOVQ(param("c"), c)
	MOVQ(paramInBytes("strideC"), strideC)
	MOVQ(U32(tileRowBytes), packedStride)
	panels := param("panels")

	Label("panel")
	for _, row := range sums {
		row[0].zero()
		row[1].zero()
	}
	MOVQ(param("a"), a)
	steps := param("steps")
	Label("step")
	// Each load comes just before its first use, so that it overlaps the product before that.
	tilesA[0].load(a, packedStride, 0)
	tilesB[0].stream(b, packedStride, 0)
	sums[0][0].addProduct(tilesA[0], tilesB[0])
	tilesB[1].stream(b, packedStride, tileBytes)
	sums[0][1].addProduct(tilesA[0], tilesB[1])
	tilesA[1].load(a, packedStride, tileBytes)
	sums[1][0].addProduct(tilesA[1], tilesB[0])
	sums[1][1].addProduct(tilesA[1], tilesB[1])
	ADDQ(U32(stepBytes), a)
	ADDQ(U32(stepBytes), b)
	DECQ(steps)
	JNZ(LabelRef("step"))

	IMUL3Q(U32(tileSide), strideC, lower)
	ADDQ(c, lower)
	for i, top := range []reg.GPPhysical{c, lower} {
		sums[i][0].store(top, strideC, 0)
		sums[i][1].store(top, strideC, tileRowBytes)
	}
	ADDQ(U32(panelRowBytes), c)
	DECQ(panels)
	JNZ(LabelRef("panel"))
	releaseTiles()
	RET()
}

// multiplyBF16 keeps the sums of eight rows in registers. It takes that many rows of a's first
// tiles, and the caller goes through the panel's four such groups.
func multiplyBF16() {
	const rows = 8
	function("multiplyBF16AVX512", multiplySignature)
	named := func(i int) reg.VecPhysical { return reg.Vector.Lookup(reg.Index(i), reg.S512).(reg.VecPhysical) }
	sum := func(i, j int) reg.VecPhysical { return named(2*i + j) }
	pairsB, pairA := [2]reg.VecPhysical{named(2 * rows), named(2*rows + 1)}, named(2*rows+2)
	b, c := param("b"), param("c")
	strideC := paramInBytes("strideC")
	panels := param("panels")

	Label("panel")
	for i := range 2 * rows {
		VXORPS(named(i), named(i), named(i))
	}
	a := param("a")
	steps := param("steps")
	Label("step")
	pairs := GP64()
	MOVQ(U32(tileSide), pairs)
	Label("pair")
	for j, pairB := range pairsB {
		VMOVUPS(Mem{Base: b, Disp: j * tileBytes}, pairB)
		PREFETCHT0(Mem{Base: b, Disp: j*tileBytes + stepBytes})
	}
	for i := range rows {
		VBROADCASTSS(Mem{Base: a, Disp: i * tileRowBytes}, pairA)
		for j, pairB := range pairsB {
			addPairProducts(pairB, pairA, sum(i, j))
		}
	}
	ADDQ(Imm(4), a)
	ADDQ(Imm(tileRowBytes), b)
	DECQ(pairs)
	JNZ(LabelRef("pair"))
	ADDQ(U32(stepBytes-tileRowBytes), a)
	ADDQ(U32(stepBytes-tileBytes), b)
	DECQ(steps)
	JNZ(LabelRef("step"))

	row := GP64()
	MOVQ(c, row)
	for i := range rows {
		for j := range pairsB {
			VMOVUPS(sum(i, j), Mem{Base: row, Disp: j * tileRowBytes})
		}
		ADDQ(strideC, row)
	}
	ADDQ(U32(panelRowBytes), c)
	DECQ(panels)
	JNZ(LabelRef("panel"))
	finish()
}
