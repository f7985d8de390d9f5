package simd

// A ListedRowsFunc moves row from[i] of src to row to[i] of dst, for each i in order. Both
// matrices have that width. It stops at a row that either lacks, and returns how many it has moved.
type ListedRowsFunc func(dst []float32, to []int32, src []float32, from []int32, width int) (moved int)

// Lookups are the loops of embeddings. All Sets give the same bits.
type Lookups struct {
	CopyListedRows ListedRowsFunc
	AddListedRows  ListedRowsFunc
	// Noise fills out from the outputs of SplitMix64 that follow a state. A value is the sum of an
	// output's four 16-bit quarters, less the mean of such sums, times scale.
	Noise func(out []float32, state uint64, scale float32)
}

var portableLookups = Lookups{
	CopyListedRows: eachListedRow(func(dst, src []float32) { copy(dst, src) }),
	AddListedRows: eachListedRow(func(dst, src []float32) {
		for j, value := range src {
			dst[j] += value
		}
	}),
	Noise: noise,
}

func eachListedRow(move func(dst, src []float32)) ListedRowsFunc {
	return func(dst []float32, to []int32, src []float32, from []int32, width int) int {
		dstRows, srcRows := len(dst)/width, len(src)/width
		for i := range to {
			dstRow, srcRow := int(to[i]), int(from[i])
			if dstRow < 0 || dstRow >= dstRows || srcRow < 0 || srcRow >= srcRows {
				return i
			}
			move(dst[dstRow*width:][:width], src[srcRow*width:][:width])
		}
		return len(to)
	}
}

// SplitMixGamma is what each output of SplitMix64 adds to its state.
const SplitMixGamma = 0x9e3779b97f4a7c15

// SplitMix returns the next output of SplitMix64 from a state.
func SplitMix(state uint64) uint64 {
	x := state + SplitMixGamma
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func noise(out []float32, state uint64, scale float32) {
	const largestQuarter = 1<<16 - 1
	const evenQuarters = largestQuarter<<32 | largestQuarter
	for i := range out {
		bits := SplitMix(state)
		state += SplitMixGamma
		pairs := bits&evenQuarters + bits>>16&evenQuarters
		sum := int32(pairs + pairs>>32)
		out[i] = float32(sum-2*largestQuarter) * scale
	}
}
