package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// This file emits the loops of simd.Rounding. Each takes only whole vectors, because AVX2
// has no masked load or store of anything narrower than a float32.

const (
	magnitudeBits = 0x7fffffff
	infinityBits  = 0x7f800000
)

func rounding() {
	largest()
	toInt8()
	addInt8()
	toBF16()
	addBF16()
	round("roundBF16AVX2", 16)
	round("roundTF32AVX2", 13)
}

// eachVector emits body for every eight of n values. It gives body the index of the first.
func eachVector(n scalar, body func(i scalar)) {
	i := GP64()
	XORQ(i, i)
	Label("loop")
	CMPQ(i, n)
	JGE(LabelRef("done"))
	body(i)
	ADDQ(Imm(8), i)
	JMP(LabelRef("loop"))
	Label("done")
}

func element(slice, i scalar, bytes uint8) Mem { return Mem{Base: slice, Index: i, Scale: bytes} }

// broadcast loads a float32 parameter into every lane.
func broadcast(name string) vector {
	out := YMM()
	VBROADCASTSS(Load(Param(name), XMM()), out)
	return out
}

// highHalf returns the last four lanes.
func highHalf(v vector) vector {
	half := XMM()
	VEXTRACTI128(Imm(1), v, half)
	return half
}

// largest compares magnitudes as integers, so that a NaN is larger than any number.
func largest() {
	function("largestAVX2", "func(x []float32) uint32")
	x := base("x")
	most := zero()
	eachVector(length("x"), func(i scalar) {
		magnitude := and(load(element(x, i, 4), nil, YMM()), bits(magnitudeBits))
		VPMAXSD(magnitude, most, most)
	})
	four := highHalf(most)
	VPMAXSD(most.AsX(), four, four)
	const swapPairs, swapNeighbours = 0x4e, 0xb1
	for _, order := range []uint64{swapPairs, swapNeighbours} {
		swapped := XMM()
		VPSHUFD(Imm(order), four, swapped)
		VPMAXSD(swapped, four, four)
	}
	result := GP32()
	VMOVD(four, result)
	Store(result, ReturnIndex(0))
	finish()
}

func toInt8() {
	function("toInt8AVX2", "func(codes []int8, x []float32, factor float32)")
	codes, x := base("codes"), base("x")
	factor := broadcast("factor")
	eachVector(length("x"), func(i scalar) {
		v := mul(factor, element(x, i, 4))
		VCVTPS2DQ(v, v)
		packed := highHalf(v)
		VPACKSSDW(packed, v.AsX(), packed)
		VPACKSSWB(packed, packed, packed)
		VMOVQ(packed, element(codes, i, 1))
	})
	finish()
}

func addInt8() {
	function("addInt8AVX2", "func(out, x []float32, codes []int8, scale float32)")
	out, x, codes := base("out"), base("x"), base("codes")
	scale := broadcast("scale")
	eachVector(length("out"), func(i scalar) {
		v := YMM()
		VPMOVSXBD(element(codes, i, 1), v)
		VCVTDQ2PS(v, v)
		store(add(mul(v, scale), element(x, i, 4)), nil, element(out, i, 4))
	})
	finish()
}

// toBF16 follows the lines of the portable loop.
func toBF16() {
	function("toBF16AVX2", "func(halves []uint16, x []float32)")
	halves, x := base("halves"), base("x")
	eachVector(length("x"), func(i scalar) {
		v := load(element(x, i, 4), nil, YMM())
		sign := and(v, bits(1<<31))
		magnitude := apply(VPMINSD, and(v, bits(magnitudeBits)), bits(infinityBits))
		odd := and(apply(VPSRLD, magnitude, Imm(16)), bits(1))
		rounded := apply(VPADDD, apply(VPADDD, magnitude, bits(0x7fff)), odd)
		v = apply(VPSRLD, apply(VORPS, rounded, sign), Imm(16))
		packed := highHalf(v)
		VPACKUSDW(packed, v.AsX(), packed)
		VMOVDQU(packed, element(halves, i, 2))
	})
	finish()
}

// round follows plan.Precision.Round, for a format that lacks that many bits.
func round(name string, dropped uint64) {
	const (
		leastNormalBits = 0x00800000
		quietBit        = 1 << 22
	)
	function(name, "func(out, x []float32)")
	out, x := base("out"), base("x")
	unit := uint32(1) << dropped
	eachVector(length("x"), func(i scalar) {
		v := load(element(x, i, 4), nil, YMM())
		magnitude := and(v, bits(magnitudeBits))
		odd := and(apply(VPSRLD, v, Imm(dropped)), bits(1))
		rounded := apply(VPADDD, apply(VPADDD, magnitude, bits(unit/2-1)), odd)
		isNormal := apply(VPCMPGTD, magnitude, bits(leastNormalBits-1))
		rounded = and(rounded, isNormal)
		isNaN := apply(VPCMPGTD, magnitude, bits(infinityBits))
		VBLENDVPS(isNaN, apply(VORPS, magnitude, bits(quietBit)), rounded, rounded)
		signed := apply(VORPS, rounded, and(v, bits(signBit)))
		store(and(signed, bits(^(unit-1))), nil, element(out, i, 4))
	})
	finish()
}

func addBF16() {
	function("addBF16AVX2", "func(out, x []float32, halves []uint16)")
	out, x, halves := base("out"), base("x"), base("halves")
	eachVector(length("out"), func(i scalar) {
		v := YMM()
		VPMOVZXWD(element(halves, i, 2), v)
		VPSLLD(Imm(16), v, v)
		store(add(v, element(x, i, 4)), nil, element(out, i, 4))
	})
	finish()
}
