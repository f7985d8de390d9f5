package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A width is the number of values in a vector.
type width int

const (
	avx2   width = 8
	avx512 width = 16
)

func (w width) String() string {
	if w == avx2 {
		return "AVX2"
	}
	return "AVX512"
}

func (w width) bytes() int { return 4 * int(w) }

func (w width) vector() vector {
	if w == avx2 {
		return YMM()
	}
	return ZMM()
}

func (w width) zero() vector {
	out := w.vector()
	VXORPS(out, out, out)
	return out
}

// splatParam loads a float32 parameter into every lane of a new register.
func (w width) splatParam(name string) vector {
	all := w.vector()
	address, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	VBROADCASTSS(address.Addr, all)
	return all
}

// mask returns a mask of the first n-skip lanes.
func (w width) mask(n scalar, skip int) reg.Register {
	if w == avx2 {
		return maskOf(n, skip)
	}
	lanes, flags := GP64(), GP64()
	mask := K()
	LEAQ(Mem{Base: n, Disp: -skip}, lanes)
	MOVQ(I32(-1), flags)
	BZHIQ(lanes, flags, flags)
	KMOVW(flags.As32(), mask)
	return mask
}

// load and store take a nil mask for every lane.
func (w width) load(from Mem, mask reg.Register, to vector) vector {
	switch {
	case mask == nil:
		VMOVUPS(from, to)
	case w == avx2:
		VMASKMOVPS(from, mask, to)
	default:
		VMOVUPS_Z(from, mask, to)
	}
	return to
}

func (w width) store(from vector, mask reg.Register, to Mem) {
	switch {
	case mask == nil:
		VMOVUPS(from, to)
	case w == avx2:
		VMASKMOVPS(from, mask, to)
	default:
		VMOVUPS(from, mask, to)
	}
}

// sweep emits body for each whole vector of n values, then once with a mask for
// the rest. One body serves both, so the tail rounds like the loop.
func (w width) sweep(n scalar, body func(mask reg.Register), advance func()) {
	CMPQ(n, Imm(uint64(w)))
	JL(LabelRef("tail"))
	Label("loop")
	body(nil)
	advance()
	SUBQ(Imm(uint64(w)), n)
	CMPQ(n, Imm(uint64(w)))
	JGE(LabelRef("loop"))
	Label("tail")
	TESTQ(n, n)
	JZ(LabelRef("done"))
	body(w.mask(n, 0))
	Label("done")
}
