package cpu

import "github.com/trainer/trainer/internal/device/simd"

// A block of B is packed to stay in the second-level cache, while a few rows of
// A stay in the first. Sums carry over from one block to the next through C, so
// the block sizes do not affect results.
const (
	blockDepth   = 1024    // the most rows in a block
	blockVectors = 8 << 10 // the most vectors in a block; processors with longer ones have larger caches
	stripCols    = 64      // blocks and threads get whole strips of this many columns, a multiple of every TileCols
)

// A product is the shape of C[m,n] = A[m,k] x B[k,n], and its epilogue. Matrix products
// and convolutions are both built on it.
type product struct {
	set            *simd.Set
	m, n, k        int
	transA, transB bool
	accumulate     bool // add to what C holds

	relu           bool         // the one activation that the tiles apply themselves
	activation     simd.MapFunc // any other, or nil
	activationGrad simd.MapFunc // or nil

	rowA, stepA int // A's value in row i and column k is at i*rowA + k*stepA
	depth, cols int // of a block of B
}

// operands are the matrices of one product.
type operands struct {
	c, a, b   []float32
	bias      []float32 // [n], or nil
	activated []float32 // [m,n], the activation's output from which activationGrad works
}

// prepare completes g, and makes room for it in every thread's scratch.
func (p *program) prepare(g *product) *product {
	g.set = p.set
	g.rowA, g.stepA = g.k, 1
	if g.transA {
		g.rowA, g.stepA = 1, g.m
	}
	g.depth = ceilDiv(g.k, ceilDiv(g.k, blockDepth))
	g.cols = min(blockVectors*g.set.Lanes/g.depth/stripCols, ceilDiv(g.n, stripCols)) * stripCols
	p.reservePackedB(g.depth * g.cols)
	return g
}

// cost is about the number of vector instructions that the product takes.
func (g *product) cost() float64 { return float64(g.m*g.n) * float64(g.k) / 8 }

// multiplyAll computes all of C on the calling thread.
func (g *product) multiplyAll(s *scratch, x *operands) { g.multiply(s, x, 0, g.m, 0, g.n) }

// multiply computes rows top to bottom and columns left to right of C.
func (g *product) multiply(s *scratch, x *operands, top, bottom, left, right int) {
	for j := left; j < right; j += g.cols {
		for k := 0; k < g.k; k += g.depth {
			b := g.blockAt(k, j, right)
			g.packPanels(s.packedB, x.b, b)
			g.multiplyBlock(s, x, b, x.a[top*g.rowA:], top, bottom)
		}
	}
}

// A blockOfB is depth rows of B from row k, and cols columns from column j.
type blockOfB struct {
	k, depth, j, cols int
	step              int // from one row of a packed panel to the next
}

// blockAt returns the block that starts at row k and column j, and ends before column right.
func (g *product) blockAt(k, j, right int) blockOfB {
	cols := min(g.cols, right-j)
	step := min(g.set.TileCols, roundUp(cols, g.set.Lanes))
	return blockOfB{k: k, depth: min(g.depth, g.k-k), j: j, cols: cols, step: step}
}

// multiplyBlock adds the terms of a block, which is packed, to rows top to bottom of C.
// a starts at row top of A.
func (g *product) multiplyBlock(s *scratch, x *operands, b blockOfB, a []float32, top, bottom int) {
	width := g.set.TileCols
	last := b.k+b.depth == g.k
	t := &s.tile
	t.StrideC = g.n
	t.RowA, t.StepA = g.rowA, g.stepA
	t.Depth, t.StepB = b.depth, b.step
	t.Resume = b.k > 0 || g.accumulate
	t.ReLU = last && g.relu
	for i := top; i < bottom; i += t.Rows {
		t.Rows = tileHeight(bottom - i)
		t.A = a[(i-top)*g.rowA+b.k*g.stepA:]
		for c := 0; c < b.cols; c += width {
			t.Cols = min(width, b.cols-c)
			t.C = x.c[i*g.n+b.j+c:]
			t.B = s.packedB[c*b.depth:]
			t.Bias = nil
			if last && x.bias != nil {
				t.Bias = x.bias[b.j+c:]
			}
			g.set.Multiply(t)
		}
		if last {
			g.epilogue(x, i, t.Rows, b.j, b.cols)
		}
	}
}

// tileHeight returns that of the next tile, when so many rows are left. The last two tiles share
// their rows evenly, since a very low tile spends its time on loading B.
func tileHeight(rows int) int {
	if rows > simd.TileRows && rows < 2*simd.TileRows {
		return (rows + 1) / 2
	}
	return min(rows, simd.TileRows)
}

// packPanels lays a block of B out as panels of TileCols, in the order that reads it best.
func (g *product) packPanels(packed, values []float32, b blockOfB) {
	width := g.set.TileCols
	band := 8 // rows that are packed into every panel before the next are read
	if g.transB || b.cols <= width {
		band = b.depth
	}
	for r := 0; r < b.depth; r += band {
		for c := 0; c < b.cols; c += width {
			panel := packed[c*b.depth+r*b.step:]
			g.pack(panel, b.step, values, b.k+r, min(band, b.depth-r), b.j+c, min(width, b.cols-c))
		}
	}
}

// pack copies depth x cols of B, from row k and column j, into rows that are step apart.
func (g *product) pack(panel []float32, step int, b []float32, k, depth, j, cols int) {
	if g.transB {
		g.set.Transpose(panel, step, b[j*g.k+k:], g.k, cols, depth)
	} else {
		g.set.Pack(panel, step, b[k*g.n+j:], g.n, depth, cols)
	}
}

// epilogue applies what the tiles did not to rows x cols of C, from row i and column j,
// while they are still cached.
func (g *product) epilogue(x *operands, i, rows, j, cols int) {
	if g.activation == nil && g.activationGrad == nil {
		return
	}
	if cols == g.n { // whole rows lie end to end, so one call covers them
		cols *= rows
		rows = 1
	}
	for r := range rows {
		at := (i+r)*g.n + j
		c := x.c[at : at+cols]
		if g.activation != nil {
			g.activation(c, c, nil)
		}
		if g.activationGrad != nil {
			g.activationGrad(c, c, x.activated[at:at+cols])
		}
	}
}
