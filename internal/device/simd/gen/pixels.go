package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// pixels emits dst[n] = src[n] / 255, and prefetches n bytes of next. It multiplies by 1/255 in two
// parts, which for a byte rounds as dividing does. n must be whole vectors, because AVX2 has no
// masked load of bytes.
func pixels() {
	function("pixelsAVX2", "func(dst []float32, src []uint8, next *uint8)")
	const reciprocal = float32(1.0 / 255)
	dst, src := base("dst"), base("src")
	n := length("dst")
	next := param("next")
	high, low := splat(reciprocal), splat(float32(1.0/255-float64(reciprocal)))
	Label("loop")
	SUBQ(Imm(8), n)
	JL(LabelRef("done"))
	v := YMM()
	VPMOVZXBD(Mem{Base: src}, v)
	VCVTDQ2PS(v, v)
	out := mul(v, low)
	VFMADD231PS(v, high, out)
	store(out, nil, Mem{Base: dst})
	PREFETCHT0(Mem{Base: next})
	prefetchForWriting(Mem{Base: dst, Disp: writingLead})
	ADDQ(Imm(8), next)
	ADDQ(Imm(8), src)
	ADDQ(Imm(32), dst)
	JMP(LabelRef("loop"))
	Label("done")
	finish()
}
