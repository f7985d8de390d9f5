package simd

// Assembly checks no bounds. So each function here first indexes the last value that it will reach.

// softmaxOf makes the loops from assembly that takes two vectors of columns.
func softmaxOf(
	lanes int,
	forward func(x *float32, rows int, scale float32),
	backward func(slopes, shares *float32, rows int, scale float32),
) Softmax {
	return Softmax{
		SoftmaxColumns: func(x []float32, scale float32) {
			_ = x[SoftmaxCols-1]
			for j := 0; j < SoftmaxCols; j += 2 * lanes {
				forward(&x[j], len(x)/SoftmaxCols, scale)
			}
		},
		SoftmaxGradColumns: func(slopes, shares []float32, scale float32) {
			_ = slopes[SoftmaxCols-1]
			_ = shares[len(slopes)-1]
			for j := 0; j < SoftmaxCols; j += 2 * lanes {
				backward(&slopes[j], &shares[j], len(slopes)/SoftmaxCols, scale)
			}
		},
	}
}

// The assembly takes two rows. A last row that has no partner is given twice.
var layerNormsAVX2 = LayerNorms{
	LayerNorm: func(y, x, weight, bias []float32, epsilon float32) {
		n := len(weight)
		var firstBias *float32
		if bias != nil {
			firstBias = &bias[:n][0]
		}
		_ = y[len(x)-1]
		for i := 0; i+n <= len(x); i += 2 * n {
			layerNormAVX2(&y[i], &x[i], &weight[0], firstBias, n, gapToPartner(x[i:], n), float32(n), epsilon)
		}
	},
	LayerNormGrad: func(xGrad, weightGrads, yGrad, x, weight []float32, epsilon float32) {
		n := len(weight)
		_, _, _ = xGrad[len(x)-1], weightGrads[len(x)-1], yGrad[len(x)-1]
		for i := 0; i+n <= len(x); i += 2 * n {
			gap := gapToPartner(x[i:], n)
			layerNormGradAVX2(&xGrad[i], &weightGrads[i], &yGrad[i], &x[i], &weight[0], n, gap, float32(n), epsilon)
		}
	},
}

func gapToPartner(rows []float32, width int) int {
	if len(rows) < 2*width {
		return 0
	}
	return width
}
