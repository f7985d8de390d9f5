// Package simd holds the innermost CPU loops, in portable Go and in assembly.
// The CPU device builds its kernels from them and parameter servers their
// updates. A Set is the loops for one instruction set. Within one Set an element's
// result never depends on its position, so work can be cut anywhere.
package simd

import "github.com/trainer/trainer/internal/plan"

//go:generate go run -C gen . -out ../generated_amd64.s -stubs ../generated_amd64.go -pkg simd

const (
	// TileRows is the height of the largest Tile.
	TileRows = 6
	// RowCols is the longest row that Set.CopyRows and Set.AddRows move.
	RowCols = 16
	// MinSparseCols is the narrowest panel that Set.MultiplySparse computes.
	MinSparseCols = 32
	// MaxSparseDepth is the longest row that SparseRows holds.
	MaxSparseDepth = 256
	// CompressSlack is how far Set.Compress may write past its last value.
	CompressSlack = 16
)

// A Block is Rows x Cols of a product's result C, with the bias and ReLU that follow its sums.
type Block struct {
	C                   []float32
	Rows, Cols, StrideC int
	Resume              bool      // continue the sums that C holds
	Bias                []float32 // if not nil, added to each row afterwards
	ReLU                bool
}

// A Tile is a Block that fits in registers:
//
//	C[i*StrideC+j] (+)= sum over k of A[i*RowA+k*StepA] * B[k*StepB+j]
//
// Each row of B is read up to the next multiple of Set.Lanes.
type Tile struct {
	Block
	A, B                      []float32
	Depth, RowA, StepA, StepB int
}

// check panics if a kernel would reach outside the operands.
func (t *Tile) check(lanes int) {
	_ = t.C[(t.Rows-1)*t.StrideC+t.Cols-1]
	_ = t.A[(t.Rows-1)*t.RowA+(t.Depth-1)*t.StepA]
	_ = t.B[(t.Depth-1)*t.StepB+((t.Cols-1)|(lanes-1))]
}

// An IndirectTile is Rows x TileCols of a product in which each row of B may start anywhere:
//
//	C[i*StrideC+j] = sum over k of A[i*len(Starts)+k] * B[Starts[k]+j]
//
// If Runs is above zero, k is cut into that many equal runs. Each is summed by itself, and then
// added to what C holds.
type IndirectTile struct {
	C, A, B       []float32
	Starts        []int32
	LargestStart  int
	Rows, StrideC int
	Runs          int
}

// SparseRows is a matrix in compressed sparse row form. Row i has the Values, and their
// column Indexes, from Ends[i-1] up to Ends[i]. Both need room for every value of the
// matrix, and CompressSlack more.
type SparseRows struct {
	Values  []float32
	Indexes []uint8
	Ends    []int32
	Depth   int // the number of columns
}

// Ahead is a matrix that a loop brings into the cache while it computes. For each row of its own
// result it fetches that many Rows, which may be none, of about its own width.
type Ahead struct {
	First        *float32
	Stride, Rows int
}

// A MapFunc sets out[i] = f(a[i], b[i]). An input of length 1 is broadcast, and
// a unary function ignores b. out may be the same slice as an input.
type MapFunc func(out, a, b []float32)

// An updateFunc is Set.Update for one rule.
type updateFunc func(out, w, grad, m, v []float32, c *plan.Coefficients) (finite bool)

// A RowsFunc moves rows x cols values from src to dst. A stride is the distance between two rows.
type RowsFunc func(dst []float32, dstStride int, src []float32, srcStride, rows, cols int)

// A Set is one implementation of the loops.
type Set struct {
	Name string
	// Arithmetic is shared by the Sets that give the same bits.
	Arithmetic string
	// Lanes is the number of values in a vector.
	Lanes int
	// TileCols is the width of the largest Tile.
	TileCols int
	// SparseCols is the widest Block that MultiplySparse computes, or zero if the Set skips no zeros.
	SparseCols int

	// Multiply computes a Tile.
	Multiply func(*Tile)
	// Compress lists the values of x[rows,cols] that are not zero.
	Compress func(into *SparseRows, x []float32, stride, rows, cols int)
	// MultiplySparse computes c[Rows,Cols] = a[Rows,Depth] x b[Depth,Cols], with the bits of Multiply
	// if b is finite. Each row of b is whole vectors, of which the last holds the last Lanes columns.
	MultiplySparse func(c *Block, a *SparseRows, b []float32, ahead Ahead)
	// MultiplyIndirect, which may be nil, computes an IndirectTile.
	MultiplyIndirect func(*IndirectTile)
	// Peak, which may be nil, does that many multiply-adds as fast as the processor can.
	Peak func(count int)

	// Pack copies rows. It may overwrite each row of dst up to the next multiple of 8 values.
	Pack RowsFunc
	// CopyRows is Pack for rows of up to RowCols values.
	CopyRows RowsFunc
	// AddRows is like CopyRows, but adds. Past a row's end it may add zeros.
	AddRows RowsFunc
	// EvenColumns, which may be nil, sets dst[i*dstStride+j] = src[i*srcStride+2*j]. cols is a multiple of 8.
	EvenColumns RowsFunc
	// Transpose sets dst[j*dstStride+i] = src[i*srcStride+j].
	Transpose RowsFunc

	// Pixels sets dst[i] = src[i] / 255.
	Pixels func(dst []float32, src []uint8)
	// GatherPixels is Pixels for the listed rows of a table.
	GatherPixels func(dst []float32, table []uint8, width int, rows []int32)
	// Dropout applies a mask to x, whose first value has that index.
	Dropout func(out, x []float32, first int, mask plan.Mask)
	// MaxPool2x2, which may be nil, is plan.Pool for the maximum of 2x2 windows at stride 2. It
	// takes one plane x[height,width], at least 8 wide, and skips an odd last row or column.
	// If grad is not nil it goes backward, from y[height/2,width/2] to grad[height,width].
	MaxPool2x2 func(y, x, grad []float32, height, width int)
	// Sum adds x in an order that depends only on its length.
	Sum func(x []float32) float32

	// BF16 lists the ways in which the processor multiplies in bf16, the fastest first. It may be empty.
	BF16 []*BF16
	// Blocked may be nil.
	Blocked *Blocked

	Norms
	Planes
	LayerNorms
	Softmax
	Lookups
	Rounding

	maps    map[plan.Func]MapFunc
	updates [plan.Rules]updateFunc
}

// Sets is every Set that this processor runs, the fastest first.
var Sets = append(vectorSets(), Portable)

// Best is the fastest.
var Best = Sets[0]

// Map returns the loop for f. A function that the Set has no loop for runs its definition in
// package plan, so a new function needs nothing here.
func (s *Set) Map(f plan.Func) MapFunc {
	if loop, ok := s.maps[f]; ok {
		return loop
	}
	return portableMap(f)
}

// Update writes the updated weights to out, which may be w or grad, and updates
// the moments that the rule uses in place: none, m, or m and v. It reports whether
// every result is finite. All Sets give the same bits.
func (s *Set) Update(rule plan.Rule, out, w, grad, m, v []float32, c *plan.Coefficients) bool {
	n := len(out)
	if rule.Moments() >= 1 {
		m = m[:n]
	}
	if rule.Moments() >= 2 {
		v = v[:n]
	}
	return s.updates[rule](out, w[:n], grad[:n], m, v, c)
}
