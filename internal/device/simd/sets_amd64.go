package simd

import (
	"maps"

	"golang.org/x/sys/cpu"

	"github.com/trainer/trainer/internal/plan"
)

func vectorSets() []*Set {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	if !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512DQ || !cpu.X86.HasAVX512VL || !cpu.X86.HasBMI2 {
		return []*Set{avx2()}
	}
	return []*Set{avx512(), avx2()}
}

// peakVectors is the number of multiply-adds in one round of the peak loops.
const peakVectors = 12

// avx512 differs from avx2 only in the loops that gain from longer vectors. Their sums keep their
// order, so the two Sets have one arithmetic.
func avx512() *Set {
	set := avx2()
	set.Name = "avx512"
	set.Lanes = 16
	set.TileCols = 64
	set.SparseCols = 128
	set.Multiply = multiplyAVX512
	set.MultiplyIndirect = func(t *IndirectTile) { t.multiply(indirectAVX512[t.Rows-1], 64) }
	set.MultiplySparse = multiplySparseAVX512
	set.Compress = func(into *SparseRows, x []float32, stride, rows, cols int) {
		into.fill(compressAVX512, x, stride, rows, cols)
	}
	set.Blocked = blockedAVX512
	set.Planes = planesAVX512
	set.Transpose = transposeAVX512
	set.Softmax = softmaxOf(16, softmaxColumnsAVX512, softmaxGradColumnsAVX512)
	set.maps = maps.Clone(mapsAVX2)
	maps.Copy(set.maps, mapsAVX512)
	set.BF16 = bf16Loops()
	set.Noise = noiseAVX512
	set.Peak = func(count int) { peakAVX512(max(1, count/(peakVectors*16))) }
	return set
}

func avx2() *Set {
	return &Set{
		Name:       "avx2",
		Arithmetic: "avx2",
		Lanes:      8,
		TileCols:   16,
		SparseCols: 112,

		Multiply:         multiplyAVX2,
		MultiplyIndirect: func(t *IndirectTile) { t.multiply(indirectAVX2[t.Rows-1], 16) },
		Compress: func(into *SparseRows, x []float32, stride, rows, cols int) {
			into.fill(compressAVX2, x, stride, rows, cols)
		},
		MultiplySparse: multiplySparseAVX2,
		Peak:           func(count int) { peakAVX2(max(1, count/(peakVectors*8))) },

		Pack:        pack,
		CopyRows:    checkedRows(copyRowsAVX2),
		AddRows:     checkedRows(addRowsAVX2),
		Transpose:   transposeAVX2,
		EvenColumns: evenColumns,

		Pixels:       func(dst []float32, src []uint8) { pixelsAndPrefetch(dst, src, &src[0]) },
		GatherPixels: gatherPixelsAVX2,
		Dropout: func(out, x []float32, first int, m plan.Mask) {
			dropoutAVX2(out, x[:len(out)], uint32(first)+m.Key0, m.Key1, m.Threshold, m.Scale)
		},
		MaxPool2x2: maxPool2x2,
		Sum:        sumAVX2,
		Norms:      normsAVX2,
		LayerNorms: layerNormsAVX2,
		Softmax:    softmaxOf(8, softmaxColumnsAVX2, softmaxGradColumnsAVX2),
		Lookups:    lookupsAVX2,
		Rounding:   roundingAVX2,
		Blocked:    blockedAVX2,
		Planes:     planesAVX2,

		maps:    mapsAVX2,
		updates: updatesAVX2,
	}
}

var normsAVX2 = Norms{
	Sums: func(a, b []float32, centreA, centreB float32) (float32, float32) {
		return sumsAVX2(a, b[:len(a)], centreA, centreB)
	},
	Combine: func(out, a, b []float32, c Combination) {
		combineAVX2(out, a[:len(out)], b[:len(out)], c.Centre, c.ScaleA, c.ScaleB, c.Shift, c.Floor)
	},
}

var lookupsAVX2 = Lookups{
	CopyListedRows: func(dst []float32, to []int32, src []float32, from []int32, width int) int {
		return copyListedRowsAVX2(&dst[0], len(dst)/width, to, &src[0], len(src)/width, from[:len(to)], width)
	},
	AddListedRows: func(dst []float32, to []int32, src []float32, from []int32, width int) int {
		return addListedRowsAVX2(&dst[0], len(dst)/width, to, &src[0], len(src)/width, from[:len(to)], width)
	},
	Noise: noise,
}

var mapsAVX2 = map[plan.Func]MapFunc{
	plan.Copy:        mapCopy,
	plan.Exp:         mapExpAVX2,
	plan.Sqrt:        mapSqrt,
	plan.Floor:       mapFloor,
	plan.Tanh:        mapTanhAVX2,
	plan.Sigmoid:     mapSigmoidAVX2,
	plan.ReLU:        mapRelu,
	plan.GELU:        mapGeluAVX2,
	plan.Rectify:     mapRectify,
	plan.Add:         mapAdd,
	plan.Sub:         mapSub,
	plan.Mul:         mapMul,
	plan.Div:         mapDiv,
	plan.Max:         mapMax,
	plan.Greater:     mapGreater,
	plan.AtLeast:     mapAtLeast,
	plan.Equal:       mapEqual,
	plan.ReLUGrad:    mapReluGrad,
	plan.RectifyGrad: mapRectifyGrad,
	plan.TanhGrad:    mapTanhGrad,
	plan.SigmoidGrad: mapSigmoidGrad,
	plan.GELUGrad:    mapGeluGradAVX2,
}

var mapsAVX512 = map[plan.Func]MapFunc{
	plan.Exp:      mapExpAVX512,
	plan.Tanh:     mapTanhAVX512,
	plan.Sigmoid:  mapSigmoidAVX512,
	plan.GELU:     mapGeluAVX512,
	plan.GELUGrad: mapGeluGradAVX512,
}

// The assembly reads the coefficients as an array, which starts at Scale.
var updatesAVX2 = [...]updateFunc{
	plan.Descent: func(out, w, grad, m, v []float32, c *plan.Coefficients) bool {
		return descendAVX2(out, w, grad, m, v, &c.Scale)
	},
	plan.Momentum: func(out, w, grad, m, v []float32, c *plan.Coefficients) bool {
		return momentumAVX2(out, w, grad, m, v, &c.Scale)
	},
	plan.Adam: func(out, w, grad, m, v []float32, c *plan.Coefficients) bool {
		return adamAVX2(out, w, grad, m, v, &c.Scale)
	},
	plan.Adagrad: func(out, w, grad, m, v []float32, c *plan.Coefficients) bool {
		return adagradAVX2(out, w, grad, m, v, &c.Scale)
	},
	plan.RMSprop: func(out, w, grad, m, v []float32, c *plan.Coefficients) bool {
		return rmspropAVX2(out, w, grad, m, v, &c.Scale)
	},
}

// Assembly checks no bounds. So each function below first indexes the last value that it will reach.

func pack(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	_ = dst[(rows-1)*dstStride+((cols-1)|7)]
	_ = src[(rows-1)*srcStride+cols-1]
	whole := cols &^ 7
	if whole > 0 {
		packRowsAVX2(&dst[0], dstStride, &src[0], srcStride, rows, whole)
	}
	if whole < cols {
		copyRowsAVX2(&dst[whole], dstStride, &src[whole], srcStride, rows, cols-whole)
	}
}

func evenColumns(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	_ = dst[(rows-1)*dstStride+cols-1]
	_ = src[(rows-1)*srcStride+2*cols-1]
	evenColumnsAVX2(&dst[0], dstStride, &src[0], srcStride, rows, cols)
}

func checkedRows(loop func(dst *float32, dstStride int, src *float32, srcStride, rows, cols int)) RowsFunc {
	return func(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
		_ = dst[(rows-1)*dstStride+((cols-1)|7)]
		_ = src[(rows-1)*srcStride+cols-1]
		loop(&dst[0], dstStride, &src[0], srcStride, rows, cols)
	}
}

var (
	transposeAVX2   = inStrips(8, transposeStripAVX2, transpose)
	transposeAVX512 = inStrips(16, transposeStripAVX512, transposeAVX2)
)

// inStrips returns a transposition made of square blocks with that side. It leaves smaller matrices to another.
func inStrips(side int, strip func(dst *float32, dstStride int, src *float32, srcStride, blocks, ahead int), small RowsFunc) RowsFunc {
	return func(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
		_ = dst[(cols-1)*dstStride+rows-1]
		_ = src[(rows-1)*srcStride+cols-1]
		if rows < side || cols < side {
			small(dst, dstStride, src, srcStride, rows, cols)
			return
		}
		blocks := cols / side
		// The last strip in each direction overlaps the one before it.
		for i := 0; i < rows; i += side {
			i := min(i, rows-side)
			// Memory past the end of src may be another thread's, which a prefetch would take from its core.
			ahead := 32 * srcStride
			if (i+side-1)*srcStride+cols+ahead > len(src) {
				ahead = 0
			}
			strip(&dst[i], dstStride, &src[i*srcStride], srcStride, blocks, ahead)
			if blocks*side < cols {
				strip(&dst[(cols-side)*dstStride+i], dstStride, &src[i*srcStride+cols-side], srcStride, 1, ahead)
			}
		}
	}
}

// pixelsAndPrefetch converts src, and meanwhile prefetches as many bytes from next.
func pixelsAndPrefetch(dst []float32, src []uint8, next *uint8) {
	whole := len(dst) &^ 7
	pixelsAVX2(dst[:whole], src[:whole], next)
	pixels(dst[whole:], src[whole:])
}

// Shuffled rows come from main memory, so each is fetched while an earlier one is converted.
func gatherPixelsAVX2(dst []float32, table []uint8, width int, rows []int32) {
	const lead = 3 // rows
	for i, row := range rows {
		later := rows[min(i+lead, len(rows)-1)]
		pixelsAndPrefetch(dst[i*width:][:width], table[int(row)*width:][:width], &table[int(later)*width])
	}
}

func maxPool2x2(y, x, grad []float32, height, width int) {
	_ = y[height/2*(width/2)-1]
	_ = x[height*width-1]
	if grad == nil {
		maxPool2x2AVX2(&y[0], &x[0], nil, width, height/2, width/2)
	} else {
		maxPool2x2GradAVX2(&y[0], &x[0], &grad[:height*width][0], width, height/2, width/2)
	}
}
