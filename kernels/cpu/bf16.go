package cpu

import (
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

// widestBF16Part is the most columns of C that a task computes, so that their sums stay in the cache.
const widestBF16Part = 256

// bf16Loops returns the fastest loops for bf16 that a Set has, or nil. If those cannot be used it is nil
// too, because a processor with AMX is slower in AVX-512's bf16 than in float32.
func bf16Loops(set *simd.Set) *simd.BF16 {
	if len(set.BF16) == 0 || !set.BF16[0].Enable() {
		return nil
	}
	return set.BF16[0]
}

// hasKernel reports whether the device computes a product in its own precision. Any other has its
// operands rounded first.
func (d device) hasKernel(product plan.Product) bool {
	_, _, precision := product.Factors()
	if precision != plan.BF16 {
		return false
	}
	switch o := product.(type) {
	case plan.MatMul:
		return bf16Loops(d.set) != nil
	case plan.BatchMatMul:
		return o.M*o.N*o.K/8 > maxSmallProduct && bf16Loops(d.set) != nil
	}
	return false
}

// A bf16Product packs all of A into the staging area, and then cuts C into a grid of tasks as a
// denseProduct does. Each sum is taken whole by one task, so the threads do not affect it.
type bf16Product struct {
	product
	operands
	loops              *simd.BF16
	a, b               lines
	scratch            []scratch
	staging            *staging
	rowParts, colParts int // rowParts is set on each run, since the usable threads can change.
	addBias, copyRow   simd.MapFunc
}

func (p *program) bf16Product(g product, x operands) kernel {
	loops := bf16Loops(p.set)
	p.uses(loops.Name)
	h := &bf16Product{product: g, operands: x, loops: loops, scratch: p.scratch, staging: &p.staging}
	h.a = lines{values: x.a, count: g.m, depth: g.k, down: g.transA, pairs: loops.Along}
	if g.transA {
		h.a.pairs = loops.DownTransposed
	}
	h.b = lines{values: x.b, count: g.n, depth: g.k, down: !g.transB, pairs: loops.Down}
	if g.transB {
		h.b.pairs = loops.AlongTransposed
	}
	h.addBias, h.copyRow = p.set.Map(plan.Add), p.set.Map(plan.Copy)
	if g.relu {
		h.activation = p.set.Map(plan.ReLU)
	}

	threads := p.threadsFor(g.cost() / 4)
	panelWords := h.a.panelWords()
	rowPanels, colPanels := ceilDiv(g.m, simd.PanelLines), ceilDiv(g.n, simd.PanelLines)
	blockPanels := max(1, min(widestBF16Part/simd.PanelLines, blockVectors*p.set.Lanes/panelWords))
	h.colParts = min(colPanels, threads, ceilDiv(threads*enoughRows, g.m))
	h.colParts = max(h.colParts, ceilDiv(colPanels, blockPanels))
	p.staging.needValues = max(p.staging.needValues, rowPanels*panelWords)
	p.reservePackedB(blockPanels * panelWords)
	p.reserveTemp(simd.PanelLines * sumsPitch)

	packA := p.split(rowPanels, simd.PanelLines*g.k/4, func(s *scratch, from, to int) {
		h.a.pack(s, p.staging.values[from*panelWords:], from*simd.PanelLines, to*simd.PanelLines)
	})
	task := h.runTask
	return func() {
		packA()
		usable := min(threads, p.pool.usable)
		h.rowParts = min(rowPanels, fineRowParts(usable, h.colParts, g.cost()/4))
		p.forgetPackedParts()
		p.pool.run(threads, h.rowParts*h.colParts, task)
	}
}

// sumsPitch keeps the rows of a task's sums out of each other's sets of the cache.
const sumsPitch = widestBF16Part + cacheLine

func (h *bf16Product) runTask(thread, index int) {
	s := &h.scratch[thread]
	rowPart, colPart := index%h.rowParts, index/h.rowParts
	top, bottom := partOf(h.m, simd.PanelLines, rowPart, h.rowParts)
	left, right := partOf(h.n, simd.PanelLines, colPart, h.colParts)
	if s.packedPart != colPart {
		h.b.pack(s, s.packedB, left, roundUp(right, simd.PanelLines))
		s.packedPart = colPart
	}
	panelWords := h.a.panelWords()
	cols := right - left
	for ; top < bottom; top += simd.PanelLines {
		panel := h.staging.values[top/simd.PanelLines*panelWords:][:panelWords]
		h.loops.Multiply(s.temp, sumsPitch, panel, s.packedB, ceilDiv(cols, simd.PanelLines))
		for i := range min(simd.PanelLines, bottom-top) {
			row, sums := h.c[(top+i)*h.n+left:][:cols], s.temp[i*sumsPitch:][:cols]
			if h.bias != nil {
				h.addBias(row, sums, h.bias[left:right])
			} else {
				h.copyRow(row, sums, nil)
			}
			h.epilogue(&h.operands, top+i, 1, left, cols)
		}
	}
}

// lines is the rows of A, or the columns of B.
type lines struct {
	values       []float32
	count, depth int
	down         bool // The values are stored as [depth,count], and not as [count,depth].
	pairs        simd.PairsFunc
}

func (l *lines) panelWords() int { return ceilDiv(l.depth, simd.StepDepth) * simd.StepWords }

// pack makes the panels of some lines, with zeros beyond the matrix. It reads the values in the order in which they lie.
func (l *lines) pack(s *scratch, panels []float32, from, to int) {
	panelWords := l.panelWords()
	packTile := func(line, k int) {
		panel, half := (line-from)/simd.PanelLines, line/simd.TileLines%2
		l.packTile(s, panels[panel*panelWords+k/simd.StepDepth*simd.StepWords+half*simd.TileWords:], line, k)
	}
	if l.down {
		for k := 0; k < l.depth; k += simd.StepDepth {
			for line := from; line < to; line += simd.TileLines {
				packTile(line, k)
			}
		}
		return
	}
	for line := from; line < to; line += simd.TileLines {
		for k := 0; k < l.depth; k += simd.StepDepth {
			packTile(line, k)
		}
	}
}

func (l *lines) packTile(s *scratch, tile []float32, line, k int) {
	if line >= l.count {
		clear(tile[:simd.TileWords])
		return
	}
	top, left, rows, cols := line, k, simd.TileLines, simd.StepDepth
	height, width := l.count, l.depth
	if l.down {
		top, left, rows, cols = left, top, cols, rows
		height, width = width, height
	}
	source := l.values[top*width+left:]
	if top+rows <= height && left+cols <= width {
		l.pairs(tile, source, width)
		return
	}
	padded := s.temp[:rows*cols]
	clear(padded)
	for i := range min(rows, height-top) {
		copy(padded[i*cols:], source[i*width:][:min(cols, width-left)])
	}
	l.pairs(tile, padded, cols)
}
