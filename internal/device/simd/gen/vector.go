package main

import (
	"fmt"
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// This file has the operations on AVX2's vectors of eight values, from which the loops are written.

// maskTable is eight clear lanes after eight set ones. A load from within it gives any mask.
var maskTable Mem

func emitMaskTable() {
	maskTable = GLOBL("masks", RODATA|NOPTR)
	for i := range 16 {
		DATA(4*i, I32(i/8-1))
	}
}

// maskOf returns a mask of the first n-skip lanes, which is 0 to 8.
func maskOf(n scalar, skip int) vector {
	table, back := GP64(), GP64()
	mask := YMM()
	LEAQ(maskTable, table)
	MOVQ(n, back)
	NEGQ(back)
	VMOVUPS(Mem{Base: table, Index: back, Scale: 4, Disp: 32 + 4*skip}, mask)
	return mask
}

// load and store take a nil mask for all eight lanes.
func load(from Mem, mask, to vector) vector { return avx2.load(from, mask, to) }
func store(from, mask vector, to Mem)       { avx2.store(from, mask, to) }

// sweep is width.sweep for AVX2.
func sweep(n scalar, body func(mask vector), advance func()) {
	avx2.sweep(n, func(mask reg.Register) {
		lanes, _ := mask.(vector)
		body(lanes)
	}, advance)
}

// patterns lists the constants that the loops have used, for emitConstants.
var patterns []uint32

// bits returns the address of a vector of either width, with the pattern in every lane.
func bits(pattern uint32) Mem {
	if !slices.Contains(patterns, pattern) {
		patterns = append(patterns, pattern)
	}
	return NewDataAddr(NewStaticSymbol(constantName(pattern)), 0)
}

// constant returns the address of a vector with v in every lane.
func constant(v float32) Mem { return bits(math.Float32bits(v)) }

func constantName(pattern uint32) string { return fmt.Sprintf("splat%08x", pattern) }

func emitConstants() {
	for _, pattern := range patterns {
		GLOBL(constantName(pattern), RODATA|NOPTR)
		for i := range 8 {
			DATA(8*i, U64(uint64(pattern)<<32|uint64(pattern)))
		}
	}
}

// apply emits a three-operand instruction for a (op) b into a new register.
func apply(instruction func(...Op), a vector, b Op) vector {
	out := YMM()
	instruction(b, a, out)
	return out
}

func add(a vector, b Op) vector { return apply(VADDPS, a, b) }
func sub(a vector, b Op) vector { return apply(VSUBPS, a, b) }
func mul(a vector, b Op) vector { return apply(VMULPS, a, b) }
func div(a vector, b Op) vector { return apply(VDIVPS, a, b) }
func and(a vector, b Op) vector { return apply(VANDPS, a, b) }

// splat loads v into every lane of a new register.
func splat(v float32) vector { return load(constant(v), nil, YMM()) }

func zero() vector { return avx2.zero() }

// larger returns the maximum of a and b, which is NaN if either is.
func larger(a, b vector) vector { return apply(VORPS, apply(VMAXPS, a, b), compare(a, unordered, b)) }

// Predicates of VCMPPS.
const (
	equal     = 0x00
	unordered = 0x03
	notEqual  = 0x04 // or NaN
	less      = 0x11
	notLess   = 0x1d
	greater   = 0x1e
)

// compare sets each lane in which the predicate holds for a and b, and clears the others.
func compare(a vector, predicate uint64, b Op) vector {
	out := YMM()
	VCMPPS(Imm(predicate), b, a, out)
	return out
}
