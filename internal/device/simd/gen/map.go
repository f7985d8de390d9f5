package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// maps emits the element-wise functions that have vector loops. Package simd lists them.
func maps() {
	unary("Copy", func(a vector) vector { return a })
	unary("Relu", func(a vector) vector { return group{a}.atLeast(0)[0] })
	unary("Rectify", func(a vector) vector {
		out := YMM()
		VBLENDVPS(compare(a, less, constant(0)), bits(signBit), and(a, bits(signBit-1)), out)
		return out
	})
	unary("Sqrt", func(a vector) vector {
		VSQRTPS(a, a)
		return a
	})
	unary("Floor", func(a vector) vector {
		const downAndQuietly = 9
		VROUNDPS(Imm(downAndQuietly), a, a)
		return a
	})
	comparison := func(name string, predicate uint64) {
		binary(name, func(a, b vector) vector { return and(compare(a, predicate, b), constant(1)) })
	}
	comparison("Greater", greater)
	comparison("AtLeast", notLess)
	comparison("Equal", equal)
	binary("RectifyGrad", func(g, y vector) vector {
		VBLENDVPS(y, constant(0), g, g)
		return g
	})
	binary("Add", func(a, b vector) vector { return add(a, b) })
	binary("Sub", func(a, b vector) vector { return sub(a, b) })
	binary("Mul", func(a, b vector) vector { return mul(a, b) })
	binary("Div", func(a, b vector) vector { return div(a, b) })
	binary("Max", larger)
	binary("ReluGrad", func(g, y vector) vector { return and(g, compare(y, greater, constant(0))) })
	binary("TanhGrad", func(g, y vector) vector { return mul(g, sub(splat(1), mul(y, y))) })
	binary("SigmoidGrad", func(g, y vector) vector { return mul(mul(g, y), sub(splat(1), y)) })

	// These compute for long enough to gain from wider vectors. Each group is as large as the registers allow.
	for _, loop := range []mapLoop{{avx2, 2}, {avx512, 4}} {
		suffix := loop.width.String()
		loop.unary("Exp"+suffix, exp)
		loop.unary("Tanh"+suffix, tanh)
		loop.unary("Sigmoid"+suffix, sigmoid)
		loop.unary("Gelu"+suffix, gelu)
		loop.binary("GeluGrad"+suffix, geluGrad)
	}
}

func unary(name string, f func(a vector) vector) {
	mapLoop{avx2, 1}.unary(name, func(a group) group { return group{f(a[0])} })
}

func binary(name string, f func(a, b vector) vector) {
	mapLoop{avx2, 1}.binary(name, func(a, b group) group { return group{f(a[0], b[0])} })
}

// A mapLoop is the shape of a loop: it takes a group of that many vectors in each round.
type mapLoop struct {
	width   width
	vectors int
}

func (l mapLoop) unary(name string, f func(a group) group) {
	l.emit(name, []string{"a"}, func(in []group) group { return f(in[0]) })
}

func (l mapLoop) binary(name string, f func(a, b group) group) {
	l.emit(name, []string{"a", "b"}, func(in []group) group { return f(in[0], in[1]) })
}

// emit emits a simd.MapFunc, out[n] = f(inputs), each of which has n values or one.
func (l mapLoop) emit(name string, inputs []string, f func([]group) group) {
	function("map"+name, "func(out, a, b []float32)")
	w := l.width
	out := base("out")
	n := length("out")
	var streams []stream
	for _, input := range inputs {
		streams = append(streams, streamOf(w, input))
	}
	round := func(vectors int, mask reg.Register) {
		var in []group
		for _, s := range streams {
			in = append(in, groupOf(vectors, func(int) vector { return s.next(w, mask) }))
		}
		for i, v := range f(in) {
			w.store(v, mask, Mem{Base: out, Disp: i * w.bytes()})
		}
		ADDQ(U32(vectors*w.bytes()), out)
	}
	if l.vectors > 1 {
		values := Imm(uint64(l.vectors * int(w)))
		Label("group")
		CMPQ(n, values)
		JL(LabelRef("singly"))
		round(l.vectors, nil)
		SUBQ(values, n)
		JMP(LabelRef("group"))
		Label("singly")
	}
	w.sweep(n, func(mask reg.Register) { round(1, mask) }, func() {})
	finish()
}

// A stream is an input of a loop.
type stream struct{ at, step scalar }

// streamOf spreads an input of one value over a local vector, which is then read with step zero.
func streamOf(w width, input string) stream {
	s := stream{at: base(input), step: GP64()}
	MOVQ(U32(w.bytes()), s.step)
	CMPQ(length(input), Imm(1))
	JNE(LabelRef(input + "Ready"))
	local := AllocLocal(w.bytes())
	v := w.vector()
	VBROADCASTSS(Mem{Base: s.at}, v)
	VMOVUPS(v, local)
	LEAQ(local, s.at)
	XORQ(s.step, s.step)
	Label(input + "Ready")
	return s
}

func (s stream) next(w width, mask reg.Register) vector {
	v := w.load(Mem{Base: s.at}, mask, w.vector())
	ADDQ(s.step, s.at)
	return v
}
