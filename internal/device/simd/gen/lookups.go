package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// moveListedRows emits a copy or an addition of row from[i] of src to row to[i] of dst, for each i
// in order. It returns how many it has moved when it meets a row that is out of range.
func moveListedRows(name string, adding bool) {
	function(name, "func(dst *float32, dstRows int, to []int32, src *float32, srcRows int, from []int32, width int) int")
	const rowsAhead = 12
	dst, dstRows, to := param("dst"), param("dstRows"), base("to")
	src, srcRows, from := param("src"), param("srcRows"), base("from")
	count := length("to")
	rowBytes := paramInBytes("width")
	// address returns where the row that a list has at an index starts. Unless limit is nil, it checks the row.
	address := func(matrix, list, index, limit scalar) scalar {
		at := GP64()
		MOVLQZX(Mem{Base: list, Index: index, Scale: 4}, at)
		if limit != nil {
			CMPQ(at, limit)
			JAE(LabelRef("end"))
		}
		IMULQ(rowBytes, at)
		ADDQ(matrix, at)
		return at
	}

	i := GP64()
	XORQ(i, i)
	Label("row")
	CMPQ(i, count)
	JGE(LabelRef("end"))
	ahead := GP64()
	LEAQ(Mem{Base: i, Disp: rowsAhead}, ahead)
	CMPQ(ahead, count)
	CMOVQGE(i, ahead)
	PREFETCHT0(Mem{Base: address(dst, to, ahead, nil)})
	PREFETCHT0(Mem{Base: address(src, from, ahead, nil)})

	out, in := address(dst, to, i, dstRows), address(src, from, i, srcRows)
	sweep(param("width"), func(mask vector) {
		v := load(Mem{Base: in}, mask, YMM())
		if adding {
			v = add(load(Mem{Base: out}, mask, YMM()), v)
		}
		store(v, mask, Mem{Base: out})
	}, func() {
		ADDQ(Imm(32), in)
		ADDQ(Imm(32), out)
	})
	INCQ(i)
	JMP(LabelRef("row"))
	Label("end")
	Store(i, ReturnIndex(0))
	finish()
}

// noise emits Set.Noise, for eight values at a time. Only AVX-512 multiplies 64-bit lanes.
func noise() {
	const gamma = 0x9e3779b97f4a7c15
	steps := GLOBL("splitMixSteps", RODATA|NOPTR)
	for i := range uint64(8) {
		DATA(int(8*i), U64((i+1)*gamma))
	}
	function("noiseAVX512", "func(out []float32, state uint64, scale float32)")
	broadcast := func(from scalar) vector {
		v := ZMM()
		VPBROADCASTQ(from, v)
		return v
	}
	every := func(value uint64) vector {
		r := GP64()
		MOVQ(U64(value), r)
		return broadcast(r)
	}
	wide := func(instruction func(...Op), a vector, b Op) vector {
		v := ZMM()
		instruction(b, a, v)
		return v
	}
	mixed := func(x vector, shift uint64) vector { return wide(VPXORQ, x, wide(VPSRLQ, x, Imm(shift))) }

	out := base("out")
	state := wide(VPADDQ, broadcast(param("state")), steps)
	stride := every(8 * gamma & (1<<64 - 1))
	first, second := every(0xbf58476d1ce4e5b9), every(0x94d049bb133111eb)
	evenQuarters := every(0xffff<<32 | 0xffff)
	scaleAt, _ := Param("scale").Resolve()
	scale := YMM()
	VBROADCASTSS(scaleAt.Addr, scale)
	sweep(length("out"), func(mask vector) {
		x := wide(VPMULLQ, mixed(state, 30), first)
		x = mixed(wide(VPMULLQ, mixed(x, 27), second), 31)
		pairs := wide(VPADDQ, wide(VPANDQ, x, evenQuarters), wide(VPANDQ, wide(VPSRLQ, x, Imm(16)), evenQuarters))
		sums := YMM()
		VPMOVQD(wide(VPADDQ, pairs, wide(VPSRLQ, pairs, Imm(32))), sums)
		VCVTDQ2PS(apply(VPSUBD, sums, bits(2*0xffff)), sums)
		store(mul(sums, scale), mask, Mem{Base: out})
	}, func() {
		VPADDQ(stride, state, state)
		ADDQ(Imm(32), out)
	})
	finish()
}
