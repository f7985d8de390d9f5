package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// planes emits the loops of simd.Planes.
func planes() {
	for _, w := range []width{avx2, avx512} {
		planeMoments(w)
		planeDots(w)
		combinePlanes(w)
	}
}

// sumLanes is the number of running sums over a plane. It is the same at both widths, which so
// give the same bits, and is enough for one addition not to wait for the one before it.
const sumLanes = 32

// A planeStep handles the values from a plane's i'th on, with vectors of that width. The mask is nil
// for a whole vector. It adds to the sums, of which there is one for each result.
type planeStep func(w width, at func(plane scalar) Mem, mask reg.Register, sums []vector)

// sumOverPlane emits the loops over one plane. It returns a register for each result, whose first
// lane has it. What is left after the last 32 values is taken eight at a time.
func (w width) sumOverPlane(name string, pixels scalar, results int, step planeStep) []vector {
	sums := make([][]vector, sumLanes/int(w))
	for j := range sums {
		for range results {
			sums[j] = append(sums[j], w.zero())
		}
	}
	i := GP64()
	XORQ(i, i)
	from := func(disp int) func(scalar) Mem {
		return func(plane scalar) Mem { return valueAt(plane, i).Offset(disp) }
	}
	// while emits a loop that goes on while that many values are left.
	while := func(label string, values int, body func()) {
		last := addressOf(Mem{Base: pixels, Disp: -values})
		JMP(LabelRef(label + "Test"))
		Label(label)
		body()
		ADDQ(Imm(uint64(values)), i)
		Label(label + "Test")
		CMPQ(i, last)
		JLE(LabelRef(label))
	}
	while(name+"Wide", sumLanes, func() {
		for j := range sums {
			step(w, from(j*w.bytes()), nil, sums[j])
		}
	})

	eights := make([]vector, results)
	for r := range eights {
		if w == avx2 {
			eights[r] = apply(VADDPS, apply(VADDPS, sums[0][r], sums[2][r]), apply(VADDPS, sums[1][r], sums[3][r]))
			continue
		}
		VADDPS(sums[1][r], sums[0][r], sums[0][r])
		eights[r] = YMM()
		VEXTRACTF32X8(Imm(1), sums[0][r], eights[r])
		VADDPS(eights[r], sums[0][r].AsY(), eights[r])
	}
	while(name+"Narrow", int(avx2), func() { step(avx2, from(0), nil, eights) })
	left := addressOf(Mem{Base: pixels})
	SUBQ(i, left)
	JZ(LabelRef(name + "Done"))
	step(avx2, from(0), avx2.mask(left, 0), eights)
	Label(name + "Done")
	for r := range eights {
		eights[r] = foldLanes(VADDPS, eights[r])
	}
	return eights
}

// narrowed returns the first lanes of x, as many as w has.
func (w width) narrowed(x vector) Op {
	if w == avx2 {
		return x.AsY()
	}
	return x
}

// centred loads values less the centre. Lanes outside the mask are zero.
func (w width) centred(at Mem, mask reg.Register, centre vector) vector {
	x := w.load(at, mask, w.vector())
	VSUBPS(w.narrowed(centre), x, x)
	if mask != nil {
		VANDPS(mask, x, x)
	}
	return x
}

// nextPlane ends the loop over the planes, in each of those tensors.
func nextPlane(planes, pixels scalar, tensors ...scalar) {
	for _, tensor := range tensors {
		LEAQ(valueAt(tensor, pixels), tensor)
	}
	DECQ(planes)
	JNZ(LabelRef("plane"))
	finish()
}

func storePair(results scalar, first, second vector) {
	VMOVSS(first, Mem{Base: results})
	VMOVSS(second, Mem{Base: results, Disp: 4})
	ADDQ(Imm(8), results)
}

func planeMoments(w width) {
	function("planeMoments"+w.String(), "func(results, x *float32, planes, pixels int, count float32)")
	results, x, planes, pixels := param("results"), param("x"), param("planes"), param("pixels")
	count := Load(Param("count"), XMM())
	Label("plane")
	mean := w.sumOverPlane("sum", pixels, 1, func(w width, at func(scalar) Mem, mask reg.Register, sums []vector) {
		VADDPS(w.load(at(x), mask, w.vector()), sums[0], sums[0])
	})[0]
	VDIVSS(count, mean, mean)
	centre := w.vector()
	VBROADCASTSS(mean, centre)
	squares := w.sumOverPlane("squares", pixels, 1, func(w width, at func(scalar) Mem, mask reg.Register, sums []vector) {
		distance := w.centred(at(x), mask, centre)
		VFMADD231PS(distance, distance, sums[0])
	})[0]
	storePair(results, mean, squares)
	nextPlane(planes, pixels, x)
}

func planeDots(w width) {
	function("planeDots"+w.String(), "func(results, grad, x, means *float32, planes, pixels int)")
	results, grad, x, means := param("results"), param("grad"), param("x"), param("means")
	planes, pixels := param("planes"), param("pixels")
	Label("plane")
	centre := w.vector()
	VBROADCASTSS(Mem{Base: means}, centre)
	ADDQ(Imm(4), means)
	totals := w.sumOverPlane("dot", pixels, 2, func(w width, at func(scalar) Mem, mask reg.Register, sums []vector) {
		g := w.load(at(grad), mask, w.vector())
		VADDPS(g, sums[0], sums[0])
		VFMADD231PS(w.centred(at(x), mask, centre), g, sums[1])
	})
	storePair(results, totals[0], totals[1])
	nextPlane(planes, pixels, grad, x)
}

func combinePlanes(w width) {
	function("combinePlanes"+w.String(), "func(out, a, b, formulas *float32, planes, pixels int)")
	out, a, b, formulas := param("out"), param("a"), param("b"), param("formulas")
	planes, pixels := param("planes"), param("pixels")
	nextField := func() vector {
		all := w.vector()
		VBROADCASTSS(Mem{Base: formulas}, all)
		ADDQ(Imm(4), formulas)
		return all
	}
	Label("plane")
	centre, scaleA, shift, scaleB, floor := nextField(), nextField(), nextField(), nextField(), nextField()
	i := GP64()
	XORQ(i, i)
	w.sweep(addressOf(Mem{Base: pixels}), func(mask reg.Register) {
		x := w.load(valueAt(a, i), mask, w.vector())
		VSUBPS(centre, x, x)
		VFMADD213PS(shift, scaleA, x)
		VFMADD231PS(w.load(valueAt(b, i), mask, w.vector()), scaleB, x)
		VMAXPS(x, floor, x) // This keeps a NaN in x.
		w.store(x, mask, valueAt(out, i))
	}, func() { ADDQ(Imm(uint64(w)), i) })
	nextPlane(planes, pixels, out, a, b)
}
