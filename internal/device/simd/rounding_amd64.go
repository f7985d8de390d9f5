package simd

import (
	"math"

	"github.com/trainer/trainer/internal/plan"
)

// The assembly takes whole vectors, and the portable loops take the rest.
var roundingAVX2 = Rounding{
	Largest: func(x []float32) float32 {
		whole := len(x) &^ 7
		return math.Float32frombits(max(largestAVX2(x[:whole]), largestBits(x[whole:])))
	},
	ToInt8: func(codes []int8, x []float32, factor float32) {
		whole := len(x) &^ 7
		toInt8AVX2(codes[:whole], x[:whole], factor)
		toInt8(codes[whole:], x[whole:], factor)
	},
	AddInt8: func(out, x []float32, codes []int8, scale float32) {
		whole := len(out) &^ 7
		addInt8AVX2(out[:whole], x[:whole], codes[:whole], scale)
		addInt8(out[whole:], x[whole:], codes[whole:], scale)
	},
	ToBF16: func(halves []uint16, x []float32) {
		whole := len(x) &^ 7
		toBF16AVX2(halves[:whole], x[:whole])
		toBF16(halves[whole:], x[whole:])
	},
	AddBF16: func(out, x []float32, halves []uint16) {
		whole := len(out) &^ 7
		addBF16AVX2(out[:whole], x[:whole], halves[:whole])
		addBF16(out[whole:], x[whole:], halves[whole:])
	},
	Round: func(out, x []float32, precision plan.Precision) {
		whole := len(x) &^ 7
		if precision == plan.BF16 {
			roundBF16AVX2(out[:whole], x[:whole])
		} else {
			roundTF32AVX2(out[:whole], x[:whole])
		}
		round(out[whole:], x[whole:], precision)
	},
}
