package cpu

import (
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/support/memory"
)

// A zero in A adds nothing to a sum of finite values, so a product that skips them
// has the same bits as one that does not. Images are often mostly zeros, and about
// half of what ReLU passes forward or back is.
//
// A is cut into bands of rows and blocks of depth, and each such piece is compressed to the
// values that are not zero. Each of those loads a row of B, so B goes through the
// first-level cache a panel of columns at a time.
const (
	maxDensity     = 0.6     // the share of values that are not zero, above which the dense product runs
	densitySamples = 251     // a prime, so that they do not fall in a few columns
	panelValues    = 8 << 10 // the size of a panel of B that stays in the cache
	panelVectors   = 12      // the most in a row of a panel, unless it is the only one
	panelAlign     = 16      // panels start at multiples of this many columns
	minEntries     = 24      // in a row of a piece, on average, to pay for loading and storing its sums
	bandRows       = 32
)

// A sparseProduct is a product that skips zeros.
type sparseProduct struct {
	product
	operands
	*staging
	bands, blocks int // of A's rows, and of its depth
}

// sparseOrDense returns a kernel that looks at A on each run, and skips its zeros or calls dense.
func (p *program) sparseOrDense(g product, x operands, dense kernel) kernel {
	if p.set.SparseCols == 0 || g.n < simd.MinSparseCols || g.k < minEntries || g.m < bandRows/4 {
		return dense
	}
	s := &sparseProduct{product: g, operands: x, staging: &p.staging, bands: ceilDiv(g.m, bandRows)}
	strips := g.n / panelAlign
	panels := 1
	if g.n > p.set.SparseCols {
		panels = ceilDiv(g.n, min(p.set.SparseCols, panelVectors*p.set.Lanes))
		if panels > 2*len(p.scratch) {
			panels = min(roundUp(panels, len(p.scratch)), strips/2)
		}
	}
	// The last panel also takes the columns that are left over.
	panelStart := func(j int) int {
		if j == panels {
			return g.n
		}
		return ceilDiv(strips*j, panels) * panelAlign
	}
	minDepth := min(g.k, simd.MaxSparseDepth, panelValues/roundUp(panelStart(1), panelAlign))
	s.reserve(p, minDepth)

	compress := p.split(s.bands, bandRows*g.k/2, s.compress)
	threads := p.threadsFor(g.cost() / 4)
	var rowParts int // set on each run, since the usable threads can change
	task := func(thread, index int) {
		i, j := index/panels, index%panels
		from, to := s.bands*i/rowParts, s.bands*(i+1)/rowParts
		if panels == 1 { // No other task needs these bands.
			s.compress(&p.scratch[thread], from, to)
		}
		s.multiplyPanel(&p.scratch[thread], from, to, panelStart(j), panelStart(j+1))
	}
	return func() {
		density := densityOf(x.a)
		if density > maxDensity {
			dense()
			return
		}
		// The sparser A is, the deeper a block must be for its rows to have minEntries.
		blocks := min(ceilDiv(g.k, minDepth), int(float64(g.k)*density)/minEntries)
		blocks = max(blocks, ceilDiv(g.k, simd.MaxSparseDepth))
		s.depth = roundUp(ceilDiv(g.k, blocks), 16)
		s.blocks = ceilDiv(g.k, s.depth)
		if panels > 1 {
			compress()
		}
		rowParts = min(s.bands, evenRowParts(min(threads, p.pool.usable), panels))
		p.pool.run(threads, rowParts*panels, task)
	}
}

// densityOf estimates the share of x that is not zero, and is never zero itself.
func densityOf(x []float32) float64 {
	nonzero := 1
	for i := range densitySamples {
		if x[i*len(x)/densitySamples] != 0 {
			nonzero++
		}
	}
	return float64(nonzero) / (densitySamples + 1)
}

// reserve makes room for blocks of any depth from minDepth up.
func (s *sparseProduct) reserve(p *program, minDepth int) {
	pieces := s.bands * ceilDiv(s.k, minDepth)
	s.needValues = max(s.needValues, s.bands*bandRows*s.k+simd.CompressSlack*pieces)
	s.needPieces = max(s.needPieces, pieces)
	p.reserveTemp(bandRows * simd.MaxSparseDepth)
	p.reservePackedB(simd.MaxSparseDepth * s.set.SparseCols)
}

func (s *sparseProduct) compress(t *scratch, from, to int) {
	for band := from; band < to; band++ {
		s.compressBand(t, band)
	}
}

// compressBand fills the pieces of a band. They lie end to end, with gaps where zeros were.
func (s *sparseProduct) compressBand(t *scratch, band int) {
	top := band * bandRows
	rows := min(bandRows, s.m-top)
	for block := range s.blocks {
		k := block * s.depth
		depth := min(s.depth, s.k-k)
		number := band*s.blocks + block
		at := top*s.k + k*bandRows + simd.CompressSlack*number
		piece := &s.pieces[number]
		piece.Values = s.values[at:]
		piece.Indexes = s.indexes[at:]
		piece.Ends = s.ends[number*bandRows:]
		if s.transA {
			s.set.Transpose(t.temp, depth, s.a[k*s.m+top:], s.m, depth, rows)
			s.set.Compress(piece, t.temp, depth, rows, depth)
		} else {
			s.set.Compress(piece, s.a[top*s.k+k:], s.k, rows, depth)
		}
	}
}

// multiplyPanel computes columns left to right of C, for some bands.
func (s *sparseProduct) multiplyPanel(t *scratch, from, to, left, right int) {
	c := &t.tile.Block
	c.Cols = right - left
	c.StrideC = s.n
	lanes := s.set.Lanes
	step := roundUp(c.Cols, lanes)
	whole := c.Cols / lanes * lanes // the columns that fill whole vectors
	for block := range s.blocks {
		k := block * s.depth
		depth := min(s.depth, s.k-k)
		last := block == s.blocks-1
		s.pack(t.packedB, step, s.b, k, depth, left, whole)
		if whole < step { // the last vector overlaps the one before it
			s.pack(t.packedB[whole:], step, s.b, k, depth, right-lanes, lanes)
		}
		c.Resume = k > 0
		c.ReLU = last && s.relu
		c.Bias = nil
		if last && s.bias != nil {
			c.Bias = s.bias[left:]
		}
		next := s.blockAfter(k, left, right)
		for band := from; band < to; band++ {
			top := band * bandRows
			c.C = s.c[top*s.n+left:]
			c.Rows = min(bandRows, s.m-top)
			if band+1 < to {
				prefetchStart(&s.pieces[(band+1)*s.blocks+block])
			}
			s.set.MultiplySparse(c, &s.pieces[band*s.blocks+block], t.packedB, next.take(c.Rows, to-band))
			if last {
				s.epilogue(&s.operands, top, c.Rows, left, c.Cols)
			}
		}
	}
}

// prefetchStart fetches the first lines of a piece. The processor follows the rest by itself.
func prefetchStart(piece *simd.SparseRows) {
	const entries = 128
	for i := 0; i < min(entries, len(piece.Values)); i += cacheLine {
		memory.Prefetch(&piece.Values[i])
	}
	for i := 0; i < min(entries, len(piece.Indexes)); i += 4 * cacheLine { // An index is one byte.
		memory.Prefetch(&piece.Indexes[i])
	}
	memory.Prefetch(&piece.Ends[0])
}

// A rectangle is the rows of a matrix that have yet to be prefetched.
type rectangle struct {
	values       []float32
	stride, rows int
}

// blockAfter returns the block of B that follows the one from row k, as it is stored. After a panel's
// last block, that is the first of the next panel.
func (s *sparseProduct) blockAfter(k, left, right int) rectangle {
	k += s.depth
	cols := right - left
	if k >= s.k {
		k = 0
		left = right
		cols = min(cols, s.n-left)
	}
	switch {
	case cols == 0:
		return rectangle{}
	case s.transB:
		return rectangle{values: s.b[left*s.k+k:], stride: s.k, rows: cols}
	}
	return rectangle{values: s.b[k*s.n+left:], stride: s.n, rows: min(s.depth, s.k-k)}
}

// take returns a fair share for the first of that many bands, which has that many rows.
func (r *rectangle) take(rows, bands int) simd.Ahead {
	if r.rows <= 0 {
		return simd.Ahead{}
	}
	ahead := simd.Ahead{First: &r.values[0], Stride: r.stride, Rows: ceilDiv(r.rows, bands*bandRows)}
	r.rows -= rows * ahead.Rows
	if r.rows > 0 {
		r.values = r.values[rows*ahead.Rows*r.stride:]
	}
	return ahead
}
