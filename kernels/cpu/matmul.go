package cpu

import (
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/simd"
)

// A block of B is packed to stay in the second-level cache, while a few rows of
// A stay in the first. Sums carry over from one block to the next through C, so
// the block sizes do not affect results.
const (
	blockDepth = 400
	blockCols  = 256
	packedStep = 8 // values between steps of a packed A
)

// A product is the shape of a matrix product, and what follows it.
type product struct {
	set              *simd.Set
	m, n, k          int
	transA, transB   bool
	accumulate       bool // add to what C holds
	relu             bool
	activation, gate simd.MapFunc
}

// operands are the matrices of one product.
type operands struct{ c, a, b, bias, gateBy []float32 }

// prepare makes room for g in every thread's scratch.
func (p *program) prepare(g *product) *product {
	g.set = p.set
	depth := min(g.k, blockDepth)
	for i := range p.scratch {
		grow(&p.scratch[i].packedA, depth*packedStep)
		grow(&p.scratch[i].packedB, depth*min(blockCols, ceilDiv(g.n, simd.TileCols)*simd.TileCols))
	}
	return g
}

func (p *program) matMul(o plan.MatMul) kernel {
	g := p.prepare(&product{m: o.M, n: o.N, k: o.K, transA: o.TransA, transB: o.TransB, relu: o.Activation == plan.ReLU})
	if o.Activation != "" && !g.relu {
		g.activation = p.set.Map(o.Activation)
	}
	if o.Gate != "" {
		g.gate = p.set.Map(o.Gate)
	}
	x := &operands{o.C.In(p.arena), o.A.In(p.arena), o.B.In(p.arena), o.Bias.In(p.arena), o.GateBy.In(p.arena)}

	// Threads that share columns each pack them, so columns are split first.
	tiles, panels := ceilDiv(o.M, simd.TileRows), ceilDiv(o.N, simd.TileCols)
	threads := max(1, min(len(p.scratch), int(float64(o.M*o.N)*float64(o.K)/8/minTaskCost)))
	across := max(1, min(threads, panels/8))
	if o.M <= 4*simd.TileRows {
		across = min(threads, panels)
	}
	for threads%across != 0 {
		across--
	}
	down := min(threads/across, tiles)
	task := func(thread, index int) {
		i, j := index/across, index%across
		g.part(&p.scratch[thread], x,
			tiles*i/down*simd.TileRows, min(o.M, tiles*(i+1)/down*simd.TileRows),
			panels*j/across*simd.TileCols, min(o.N, panels*(j+1)/across*simd.TileCols))
	}
	return p.orSparse(o, g, x, func() { p.pool.run(down*across, task) })
}

// part computes rows top to bottom and columns left to right of C.
func (g *product) part(s *scratch, x *operands, top, bottom, left, right int) {
	depthStep := ceilDiv(g.k, ceilDiv(g.k, blockDepth))
	t := &s.tile
	t.StrideC = g.n
	for j := left; j < right; j += blockCols {
		cols := min(blockCols, right-j)
		for k := 0; k < g.k; k += depthStep {
			t.Depth = min(depthStep, g.k-k)
			t.Resume = k > 0 || g.accumulate
			last := k+t.Depth == g.k
			t.ReLU = last && g.relu
			g.packB(s.packedB, x.b, k, t.Depth, j, cols)
			for i := top; i < bottom; i += simd.TileRows {
				t.Rows = min(simd.TileRows, bottom-i)
				g.pointAtA(s, x.a, i, k)
				for c := 0; c < cols; c += simd.TileCols {
					t.Cols = min(simd.TileCols, cols-c)
					t.C, t.B, t.Bias = x.c[i*g.n+j+c:], s.packedB[c*t.Depth:], nil
					if last && x.bias != nil {
						t.Bias = x.bias[j+c:]
					}
					g.set.Multiply(t)
				}
				if last {
					g.finish(x, i, t.Rows, j, cols)
				}
			}
		}
	}
}

// pointAtA sets the tile's A. Rows that are contiguous are read in place.
func (g *product) pointAtA(s *scratch, a []float32, i, k int) {
	t := &s.tile
	if !g.transA {
		t.A, t.RowA, t.StepA = a[i*g.k+k:], g.k, 1
		return
	}
	g.set.CopyRows(s.packedA, packedStep, a[k*g.m+i:], g.m, t.Depth, t.Rows)
	t.A, t.RowA, t.StepA = s.packedA, 1, packedStep
}

// packB lays a block of B out as panels of depth x TileCols.
func (g *product) packB(packed, b []float32, k, depth, j, cols int) {
	const w = simd.TileCols
	if g.transB {
		for c := 0; c < cols; c += w {
			g.set.Transpose(packed[c*depth:], w, b[(j+c)*g.k+k:], g.k, min(w, cols-c), depth)
		}
		return
	}
	// A few rows at a time, so that the processor sees sequential reads.
	const band = 8
	for r := 0; r < depth; r += band {
		for c := 0; c < cols; c += w {
			g.set.CopyRows(packed[c*depth+r*w:], w, b[(k+r)*g.n+j+c:], g.n, min(band, depth-r), min(w, cols-c))
		}
	}
}

// finish applies what the tile kernel did not, while the rows are still cached.
func (g *product) finish(x *operands, i, rows, j, cols int) {
	if cols == g.n {
		rows, cols = 1, rows*cols
	}
	for r := range rows {
		at := (i+r)*g.n + j
		c := x.c[at : at+cols]
		if g.activation != nil {
			g.activation(c, c, nil)
		}
		if g.gate != nil {
			g.gate(c, c, x.gateBy[at:at+cols])
		}
	}
}
