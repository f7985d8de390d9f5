package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// winogradTransforms emits a kernel for each simd.Transform, from the matrices that it has there.
func winogradTransforms(w width) {
	transform(w, "input", [][]float32{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}})
	transform(w, "filter", [][]float32{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}})
	transform(w, "output", [][]float32{{1, 1, 1, 0}, {0, 1, -1, -1}})
	transform(w, "outputGrad", [][]float32{{1, 0}, {1, 1}, {1, -1}, {0, -1}})
	transform(w, "filterGrad", [][]float32{{1, 0.5, 0.5, 0}, {0, 0.5, -0.5, 0}, {0, 0.5, 0.5, 1}})
}

// transform emits m x transpose(m) for each listed square x of cells. It makes one row of m x
// at a time, and from that a row of the result.
func transform(w width, name string, m [][]float32) {
	function(name+"Transform"+w.String(),
		"func(dst, src *float32, at *int32, count, next, dstRow, dstCol, srcRow, srcCol int)")
	dst, at, count := param("dst"), param("at"), param("count")
	dstRow, dstCol := paramInBytes("dstRow"), paramInBytes("dstCol")
	srcRow, srcCol := paramInBytes("srcRow"), paramInBytes("srcCol")
	side := len(m[0])

	Label("square")
	src := addressOf(valueAt(param("src"), offsetAt(Mem{Base: at})))
	// loadRow reads one vector of each cell in a row of x.
	loadRow := func(r, part int) []vector {
		from := addressOf(Mem{Base: src, Disp: part})
		for range r {
			ADDQ(srcRow, from)
		}
		row := make([]vector, side)
		for c := range row {
			row[c] = w.load(everyOther(from, srcCol, c), nil, w.vector())
		}
		return row
	}
	for part := 0; part < cellBytes; part += w.bytes() {
		x := make([][]vector, side)
		for i, down := range m {
			for r, weight := range down {
				// AVX2 has too few registers to keep rows for later.
				if weight != 0 && (x[r] == nil || w == avx2 && !usedJustBefore(m, i, r)) {
					x[r] = loadRow(r, part)
				}
			}
			row := make([]vector, side)
			for c := range row {
				row[c] = w.weightedSum(down, func(r int) vector { return x[r][c] })
			}
			to := addressOf(Mem{Base: dst, Disp: part})
			for range i {
				ADDQ(dstRow, to)
			}
			for j, across := range m {
				sum := w.weightedSum(across, func(c int) vector { return row[c] })
				w.store(sum, nil, everyOther(to, dstCol, j))
			}
		}
	}
	LEAQ(valueAt(dst, param("next")), dst)
	ADDQ(Imm(4), at)
	DECQ(count)
	JNZ(LabelRef("square"))
	finish()
}

// usedJustBefore reports whether row i-1 of m has a weight for row r of the square.
func usedJustBefore(m [][]float32, i, r int) bool { return i > 0 && m[i-1][r] != 0 }

// everyOther returns the address of a row's i'th cell, for calls in the order of i. An address can
// add the step only once, so this moves the row's register on at every other cell.
func everyOther(row, step scalar, i int) Mem {
	if i%2 == 1 {
		return Mem{Base: row, Index: step, Scale: 1}
	}
	if i > 0 {
		LEAQ(Mem{Base: row, Index: step, Scale: 2}, row)
	}
	return Mem{Base: row}
}

// weightedSum adds up the terms that have a weight, in their order.
func (w width) weightedSum(weights []float32, term func(int) vector) vector {
	var used []int
	for i, weight := range weights {
		if weight != 0 {
			used = append(used, i)
		}
	}
	// The first two terms can change places, and a sum that starts with a weight of 1 saves a step.
	if len(used) > 1 && weights[used[1]] == 1 {
		slices.Reverse(used[:2])
	}
	var sum vector
	for _, i := range used {
		next := w.vector()
		switch weight := weights[i]; {
		case sum == nil && weight == 1:
			next = term(i)
		case sum == nil:
			VBROADCASTSS(constant(weight), next)
			VMULPS(term(i), next, next)
		case weight == 1:
			VADDPS(term(i), sum, next)
		case weight == -1:
			VSUBPS(term(i), sum, next)
		default:
			VBROADCASTSS(constant(weight), next)
			VFMADD213PS(sum, term(i), next)
		}
		sum = next
	}
	return sum
}
