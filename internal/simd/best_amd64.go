package simd

import (
	"golang.org/x/sys/cpu"

	"github.com/trainer/trainer/internal/plan"
)

func best() *Set {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return Portable
	}
	return &Set{
		Name:     "avx2",
		Multiply: multiplyAVX2,
		CopyRows: checkedRows(copyRowsAVX2),
		AddRows:  checkedRows(addRowsAVX2),
		Dropout: func(out, x []float32, first int, m plan.Mask) {
			dropoutAVX2(out, x[:len(out)], uint32(first)+m.Key0, m.Key1, m.Threshold, m.Scale)
		},
		Transpose: transposeAVX2,
		Pixels:    pixelsChecked,
		Halve:     halve,
		SparseRow: sparseRow,
		Sum:       sumAVX2,
		maps: map[plan.Func]MapFunc{
			plan.Copy: mapCopy, plan.Exp: mapExp, plan.Tanh: mapTanh, plan.Sigmoid: mapSigmoid,
			plan.ReLU: mapRelu, plan.GELU: mapGelu,
			plan.Add: mapAdd, plan.Sub: mapSub, plan.Mul: mapMul, plan.Div: mapDiv, plan.Max: mapMax,
			plan.ReLUGrad: mapReluGrad, plan.TanhGrad: mapTanhGrad, plan.SigmoidGrad: mapSigmoidGrad,
			plan.GELUGrad: mapGeluGrad, plan.Rectify: mapRectify, plan.RectifyGrad: mapRectifyGrad,
			plan.Sqrt: mapSqrt, plan.Floor: mapFloor, plan.Greater: mapGreater, plan.AtLeast: mapAtLeast, plan.Equal: mapEqual,
		},
		updates: [3]func(out, w, grad, m, v []float32, c *plan.Coefficients) bool{
			func(out, w, grad, m, v []float32, c *plan.Coefficients) bool {
				return descendAVX2(out, w, grad, m, v, &c.Scale)
			},
			func(out, w, grad, m, v []float32, c *plan.Coefficients) bool {
				return momentumAVX2(out, w, grad, m, v, &c.Scale)
			},
			func(out, w, grad, m, v []float32, c *plan.Coefficients) bool {
				return adamAVX2(out, w, grad, m, v, &c.Scale)
			},
		},
	}
}

// tiles is indexed by the vectors across and the rows, each less one.
var tiles = [2][TileRows]func(c, a, b, bias *float32, depth, cols, strideC, rowA, stepA int, resume, relu bool){
	{tile1x8, tile2x8, tile3x8, tile4x8, tile5x8, tile6x8},
	{tile1x16, tile2x16, tile3x16, tile4x16, tile5x16, tile6x16},
}

func multiplyAVX2(t *Tile) {
	_ = t.C[(t.Rows-1)*t.StrideC+t.Cols-1]
	_ = t.A[(t.Rows-1)*t.RowA+(t.Depth-1)*t.StepA]
	_ = t.B[t.Depth*TileCols-1]
	var bias *float32
	if t.Bias != nil {
		bias = &t.Bias[:t.Cols][0]
	}
	tiles[(t.Cols-1)/8][t.Rows-1](&t.C[0], &t.A[0], &t.B[0], bias, t.Depth, t.Cols, t.StrideC, t.RowA, t.StepA, t.Resume, t.ReLU)
}

func checkedRows(loop func(*float32, int, *float32, int, int, int)) func([]float32, int, []float32, int, int, int) {
	return func(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
		_ = dst[(rows-1)*dstStride+((cols-1)|7)]
		_ = src[(rows-1)*srcStride+cols-1]
		loop(&dst[0], dstStride, &src[0], srcStride, rows, cols)
	}
}

func transposeAVX2(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	_ = dst[(cols-1)*dstStride+rows-1]
	_ = src[(rows-1)*srcStride+cols-1]
	if rows < 8 || cols < 8 {
		transpose(dst, dstStride, src, srcStride, rows, cols)
		return
	}
	// The last strip in each direction overlaps the one before it.
	for i := 0; i < rows; i += 8 {
		i := min(i, rows-8)
		transposeStrip(&dst[i], dstStride, &src[i*srcStride], srcStride, cols/8)
		if cols%8 != 0 {
			transposeStrip(&dst[(cols-8)*dstStride+i], dstStride, &src[i*srcStride+cols-8], srcStride, 1)
		}
	}
}

func pixelsChecked(dst []float32, src []uint8) {
	whole := len(dst) &^ 7
	pixelsAVX2(dst[:whole], src[:whole])
	pixels(dst[whole:], src[whole:])
}

func halve(y, x, grad []float32, height, width int) {
	_, _ = y[height/2*(width/2)-1], x[height*width-1]
	if grad == nil {
		halveAVX2(&y[0], &x[0], nil, width, height/2, width/2)
	} else {
		halveGradAVX2(&y[0], &x[0], &grad[:height*width][0], width, height/2, width/2)
	}
}
