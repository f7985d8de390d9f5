package simd

import (
	"math"

	"github.com/trainer/trainer/internal/plan"
)

// Rounding is the loops that turn float32 values into narrower ones, and back. They round
// to the nearest, and a tie to the even one. Every Set's loops give the same bits.
type Rounding struct {
	// Largest returns the largest magnitude in x, which is NaN if any value is.
	Largest func(x []float32) float32
	// ToInt8 sets codes[i] = x[i]*factor. That must be within the range of an int8.
	ToInt8 func(codes []int8, x []float32, factor float32)
	// AddInt8 sets out[i] = x[i] + codes[i]*scale. out may be x.
	AddInt8 func(out, x []float32, codes []int8, scale float32)
	// ToBF16 keeps the high half of each value, which is a bfloat16. A NaN becomes an infinity.
	ToBF16 func(halves []uint16, x []float32)
	// AddBF16 sets out[i] = x[i] + halves[i]. out may be x.
	AddBF16 func(out, x []float32, halves []uint16)
	// Round sets out[i] = precision.Round(x[i]). The precision is not Float32.
	Round func(out, x []float32, precision plan.Precision)
}

var portableRounding = Rounding{
	Largest: func(x []float32) float32 { return math.Float32frombits(largestBits(x)) },
	ToInt8:  toInt8,
	AddInt8: addInt8,
	ToBF16:  toBF16,
	AddBF16: addBF16,
	Round:   round,
}

const (
	signBit      = 1 << 31
	infinityBits = 0x7f800000
)

// largestBits compares magnitudes as integers, so that a NaN is larger than any number.
func largestBits(x []float32) uint32 {
	var most uint32
	for _, v := range x {
		most = max(most, math.Float32bits(v)&^signBit)
	}
	return most
}

func toInt8(codes []int8, x []float32, factor float32) {
	for i, v := range x {
		codes[i] = int8(math.RoundToEven(float64(v * factor)))
	}
}

func addInt8(out, x []float32, codes []int8, scale float32) {
	for i := range out {
		out[i] = x[i] + float32(float32(codes[i])*scale)
	}
}

func toBF16(halves []uint16, x []float32) {
	for i, v := range x {
		bits := math.Float32bits(v)
		// Rounding a NaN up could carry into the sign, and leave a zero.
		magnitude := min(bits&^signBit, infinityBits)
		odd := magnitude >> 16 & 1
		rounded := magnitude + 0x7fff + odd
		halves[i] = uint16((rounded | bits&signBit) >> 16)
	}
}

func round(out, x []float32, precision plan.Precision) {
	for i, v := range x {
		out[i] = precision.Round(v)
	}
}

func addBF16(out, x []float32, halves []uint16) {
	for i := range out {
		out[i] = x[i] + math.Float32frombits(uint32(halves[i])<<16)
	}
}
