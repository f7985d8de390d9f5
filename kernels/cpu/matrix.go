package cpu

import "github.com/trainer/trainer/internal/device/simd"

// A matrix has the value of row i and column j at i*rowStep + j*colStep.
type matrix struct {
	values           []float32
	rowStep, colStep int
}

func rowMajor(values []float32, pitch int) matrix { return matrix{values, pitch, 1} }

func (m matrix) transposed() matrix { return matrix{m.values, m.colStep, m.rowStep} }

// from returns the rows from the i'th on.
func (m matrix) from(i int) matrix { return matrix{m.values[i*m.rowStep:], m.rowStep, m.colStep} }

// row returns the start of a row of a row-major matrix.
func (m matrix) row(i, cols int) []float32 { return m.values[i*m.rowStep:][:cols] }

// multiply computes c[m,n] = a[m,k] x b[k,n], or adds that to c. It packs nothing, so it is for
// operands that are in the cache. c and b are row-major, and each row of b has room for whole vectors.
func (s *scratch) multiply(set *simd.Set, c, a, b matrix, m, n, k int, accumulate bool) {
	t := &s.tile
	t.Block = simd.Block{StrideC: c.rowStep, Resume: accumulate}
	t.Depth, t.RowA, t.StepA, t.StepB = k, a.rowStep, a.colStep, b.rowStep
	for j := 0; j < n; j += set.TileCols {
		t.Cols = min(set.TileCols, n-j)
		t.B = b.values[j:]
		for i := 0; i < m; i += t.Rows {
			t.Rows = tileHeight(m - i)
			t.A = a.values[i*a.rowStep:]
			t.C = c.values[i*c.rowStep+j:]
			set.Multiply(t)
		}
	}
}
