package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// norms emits the loops of simd.Norms.
func norms() {
	sums()
	combine()
}

// splatParam loads a float32 parameter into every lane of a new register.
func splatParam(name string) vector { return avx2.splatParam(name) }

// foldLanes combines the lanes of x with an instruction, and returns a register whose first lane has the result.
func foldLanes(instruction func(...Op), x vector) vector {
	const swapPairs, swapNeighbours = 0x4e, 0xb1
	result := XMM()
	VEXTRACTF128(Imm(1), x, result)
	instruction(x.AsX(), result, result)
	for _, order := range []uint64{swapPairs, swapNeighbours} {
		swapped := XMM()
		VPERMILPS(Imm(order), result, swapped)
		instruction(swapped, result, result)
	}
	return result
}

func sums() {
	function("sumsAVX2", "func(a, b []float32, centreA, centreB float32) (sum, dot float32)")
	a, b := base("a"), base("b")
	centreA, centreB := splatParam("centreA"), splatParam("centreB")
	sum, dot := zero(), zero()
	sweep(length("a"), func(mask vector) {
		x := sub(load(Mem{Base: a}, mask, YMM()), centreA)
		y := sub(load(Mem{Base: b}, mask, YMM()), centreB)
		if mask != nil {
			x = and(x, mask)
		}
		VADDPS(x, sum, sum)
		VFMADD231PS(x, y, dot)
	}, func() {
		ADDQ(Imm(32), a)
		ADDQ(Imm(32), b)
	})
	first, second := foldLanes(VADDPS, sum), foldLanes(VADDPS, dot)
	VZEROUPPER()
	Store(first, ReturnIndex(0))
	Store(second, ReturnIndex(1))
	RET()
}

func combine() {
	function("combineAVX2", "func(out, a, b []float32, centre, scaleA, scaleB, shift, floor float32)")
	out, a, b := base("out"), base("a"), base("b")
	centre, shift, floor := splatParam("centre"), splatParam("shift"), splatParam("floor")
	scaleA, scaleB := splatParam("scaleA"), splatParam("scaleB")
	sweep(length("out"), func(mask vector) {
		x := sub(load(Mem{Base: a}, mask, YMM()), centre)
		VFMADD213PS(shift, scaleA, x)
		VFMADD231PS(load(Mem{Base: b}, mask, YMM()), scaleB, x)
		store(apply(VMAXPS, floor, x), mask, Mem{Base: out}) // This keeps a NaN in x.
	}, func() {
		ADDQ(Imm(32), a)
		ADDQ(Imm(32), b)
		ADDQ(Imm(32), out)
	})
	finish()
}
