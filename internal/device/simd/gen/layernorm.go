package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// This file emits the loops of simd.LayerNorms. Each takes two rows at once, because one row is a
// chain of sums, each of which waits for the last. The rows are gap values apart, which may be zero.

func layerNorms() {
	layerNorm()
	layerNormGrad()
}

// A rowPair goes along two rows of some matrices.
type rowPair struct {
	offsets [2]scalar // of the current vector in each row, in bytes
	mask    vector    // of its lanes, or nil for all
}

// along emits body for each vector of the rows.
func (r *rowPair) along(label string, body func()) {
	r.offsets = [2]scalar{GP64(), paramInBytes("gap")}
	XORQ(r.offsets[0], r.offsets[0])
	left := param("width")
	Label(label)
	CMPQ(left, Imm(8))
	JL(LabelRef(label + "Tail"))
	r.mask = nil
	body()
	ADDQ(Imm(32), r.offsets[0])
	ADDQ(Imm(32), r.offsets[1])
	SUBQ(Imm(8), left)
	JMP(LabelRef(label))
	Label(label + "Tail")
	TESTQ(left, left)
	JZ(LabelRef(label + "Done"))
	r.mask = maskOf(left, 0)
	body()
	Label(label + "Done")
}

func (r *rowPair) at(matrix scalar, row int) Mem {
	return Mem{Base: matrix, Index: r.offsets[row], Scale: 1}
}

func (r *rowPair) get(matrix scalar) group {
	return groupOf(2, func(row int) vector { return load(r.at(matrix, row), r.mask, YMM()) })
}

// getShared loads from a vector that serves both rows.
func (r *rowPair) getShared(values scalar) vector { return load(r.at(values, 0), r.mask, YMM()) }

func (r *rowPair) put(matrix scalar, values group) {
	for row, v := range values {
		store(v, r.mask, r.at(matrix, row))
	}
}

// centred loads x less its means. The lanes past the rows' end are zero.
func (r *rowPair) centred(x scalar, means group) group {
	values := r.get(x).sub(means)
	if r.mask != nil {
		return values.apply(VANDPS, r.mask)
	}
	return values
}

func zeroPair() group { return groupOf(2, func(int) vector { return zero() }) }

// averages adds up the lanes of each member, and returns that over the rows' width in every lane.
func averages(sums group) group {
	const swapHalves, swapPairs, swapNeighbours = 1, 0x4e, 0xb1
	sums = sums.add(groupOf(2, func(row int) vector {
		swapped := YMM()
		VPERM2F128(Imm(swapHalves), sums[row], sums[row], swapped)
		return swapped
	}))
	sums = sums.add(sums.apply(VPERMILPS, Imm(swapPairs)))
	sums = sums.add(sums.apply(VPERMILPS, Imm(swapNeighbours)))
	return sums.div(avx2.splatParam("count"))
}

func (r *rowPair) means(x scalar) group {
	sums := zeroPair()
	r.along("mean", func() { sums.update(VADDPS, sums, r.get(x)) })
	return averages(sums)
}

// inverseDeviations takes the sums of the centred values' squares.
func inverseDeviations(squares group) group {
	deviations := averages(squares).add(avx2.splatParam("epsilon")).convert(VSQRTPS)
	return deviations.filled(1).div(deviations)
}

func layerNorm() {
	function("layerNormAVX2", "func(y, x, weight, bias *float32, width, gap int, count, epsilon float32)")
	var r rowPair
	y, x, weight, bias := param("y"), param("x"), param("weight"), param("bias")
	means := r.means(x)
	squares := zeroPair()
	r.along("variance", func() {
		centred := r.centred(x, means)
		squares.update(VFMADD231PS, centred, centred)
	})
	inverses := inverseDeviations(squares)
	weighted := func() group { return r.get(x).sub(means).mul(inverses).mul(r.getShared(weight)) }

	TESTQ(bias, bias)
	JZ(LabelRef("noBias"))
	r.along("biased", func() { r.put(y, weighted().add(r.getShared(bias))) })
	finish()
	Label("noBias")
	r.along("plain", func() { r.put(y, weighted()) })
	finish()
}

func layerNormGrad() {
	function("layerNormGradAVX2",
		"func(xGrad, weightGrads, yGrad, x, weight *float32, width, gap int, count, epsilon float32)")
	var r rowPair
	yGrad, x, weight := param("yGrad"), param("x"), param("weight")
	means := r.means(x)
	squares, sums, dots := zeroPair(), zeroPair(), zeroPair()
	r.along("sums", func() {
		centred := r.centred(x, means)
		squares.update(VFMADD231PS, centred, centred)
		weighted := r.get(yGrad).mul(r.getShared(weight))
		sums.update(VADDPS, sums, weighted)
		dots.update(VFMADD231PS, weighted, centred)
	})
	inverses := inverseDeviations(squares)
	shifts := averages(sums)
	slopes := averages(dots).mul(inverses)

	xGrad, weightGrads := param("xGrad"), param("weightGrads")
	r.along("results", func() {
		normalized := r.get(x).sub(means).mul(inverses)
		grads := r.get(yGrad)
		r.put(weightGrads, grads.mul(normalized))
		rest := grads.mul(r.getShared(weight)).sub(shifts).update(VFNMADD231PS, normalized, slopes)
		r.put(xGrad, rest.mul(inverses))
	})
	finish()
}
