package simd

import "math"

const (
	// SoftmaxCols is the width of the matrices that the loops of Softmax take.
	SoftmaxCols = 32
	// LowestScore is how far a score may lie below its column's largest, and still get a share.
	// That keeps shares from being denormal numbers, which are very slow to multiply.
	LowestScore = -50
)

// Softmax is the loops of attention. They work down the columns, so that a vector holds one value
// of each of several sums.
type Softmax struct {
	// SoftmaxColumns replaces each column of x[rows,SoftmaxCols] by the softmax of scale times it.
	SoftmaxColumns func(x []float32, scale float32)
	// SoftmaxGradColumns turns the gradient by those shares, which is in slopes, into the gradient by x.
	SoftmaxGradColumns func(slopes, shares []float32, scale float32)
}

var portableSoftmax = Softmax{SoftmaxColumns: softmaxColumns, SoftmaxGradColumns: softmaxGradColumns}

func softmaxColumns(x []float32, scale float32) {
	for j := range SoftmaxCols {
		top := x[j]
		for i := j; i < len(x); i += SoftmaxCols {
			top = max(top, x[i])
		}
		var total float32
		for i := j; i < len(x); i += SoftmaxCols {
			score := (x[i] - top) * scale
			x[i] = float32(math.Exp(float64(score)))
			if score < LowestScore {
				x[i] = 0
			}
			total += x[i]
		}
		for i := j; i < len(x); i += SoftmaxCols {
			x[i] /= total
		}
	}
}

func softmaxGradColumns(slopes, shares []float32, scale float32) {
	for j := range SoftmaxCols {
		var expected float32
		for i := j; i < len(slopes); i += SoftmaxCols {
			expected += float32(slopes[i] * shares[i])
		}
		for i := j; i < len(slopes); i += SoftmaxCols {
			slopes[i] = (slopes[i] - expected) * scale * shares[i]
		}
	}
}
