// Package simd holds the innermost CPU loops, in portable Go and in assembly.
// The CPU device builds its kernels from them and parameter servers their
// updates. Within one Set an element's result never depends on its position, so
// work can be cut anywhere.
package simd

import "github.com/trainer/trainer/internal/plan"

//go:generate go run -C gen . -out ../avx2_amd64.s -stubs ../avx2_stubs_amd64.go -pkg simd

// The largest block of a matrix product that Set.Multiply computes.
const (
	TileRows = 6
	TileCols = 16
)

// MinSparseCols is the narrowest row that Set.SparseRow computes.
const MinSparseCols = 32

// A Tile is a block of a matrix product:
//
//	C[i*StrideC+j] (+)= sum over k of A[i*RowA+k*StepA] * B[k*TileCols+j]
type Tile struct {
	C, A, B              []float32
	Rows, Cols, Depth    int
	StrideC, RowA, StepA int
	Resume               bool      // continue the sums that C holds
	Bias                 []float32 // if not nil, added to each row afterwards
	ReLU                 bool
}

// A MapFunc sets out[i] = f(a[i], b[i]). An input of length 1 is broadcast, and
// a unary function ignores b. out may be the same slice as an input.
type MapFunc func(out, a, b []float32)

// A Set is one implementation of the loops.
type Set struct {
	Name     string
	Multiply func(*Tile)
	// SparseRow, which may be nil, sets c to the row a times the matrix b, skipping
	// a's zeros. indexes is scratch, 8 longer than a.
	SparseRow func(c, a, b []float32, indexes []int32)
	// CopyRows copies rows of up to TileCols values. It may overwrite each row
	// of dst up to the next multiple of 8 values.
	CopyRows func(dst []float32, dstStride int, src []float32, srcStride, rows, cols int)
	// AddRows is like CopyRows, but adds. Past a row's end it may add zeros.
	AddRows func(dst []float32, dstStride int, src []float32, srcStride, rows, cols int)
	// Transpose sets dst[j*dstStride+i] = src[i*srcStride+j].
	Transpose func(dst []float32, dstStride int, src []float32, srcStride, rows, cols int)
	// Pixels sets dst[i] = src[i] / 255.
	Pixels func(dst []float32, src []uint8)
	// Dropout applies a mask to x, whose first value has that index.
	Dropout func(out, x []float32, first int, mask plan.Mask)
	// Halve, which may be nil, is plan.Pool for the maximum of 2x2 windows at stride
	// 2, over one plane whose width is at least 8. It skips an odd last row or column.
	Halve func(y, x, grad []float32, height, width int)
	// Sum adds x in an order that depends only on its length.
	Sum func(x []float32) float32

	maps    map[plan.Func]MapFunc
	updates [3]func(out, w, grad, m, v []float32, c *plan.Coefficients) (finite bool)
}

// Best is the fastest Set that this processor runs.
var Best = best()

// Map returns the loop for f.
func (s *Set) Map(f plan.Func) MapFunc {
	if loop := s.maps[f]; loop != nil {
		return loop
	}
	return portableMap(f)
}

// Update writes the updated weights to out, which may be w or grad, and updates
// the moments that the rule uses in place. It reports whether every result is
// finite. All Sets give the same bits.
func (s *Set) Update(rule plan.Rule, out, w, grad, m, v []float32, c *plan.Coefficients) bool {
	n := len(out)
	if rule >= plan.Momentum {
		m = m[:n]
	}
	if rule == plan.Adam {
		v = v[:n]
	}
	return s.updates[rule](out, w[:n], grad[:n], m, v, c)
}
