package cpu

import "github.com/trainer/trainer/internal/device/simd"

const (
	// enoughRows is how many rows of C make it worth a thread's while to pack a block of B.
	enoughRows = 192
	// A transposed A is put in row-major order in bands of whole cache lines. A thread that does so
	// for itself takes up to privateRows at a time.
	transposedBand = cacheLine
	privateRows    = 3 * transposedBand
)

// A denseProduct cuts C into a grid of tasks. A thread takes its tasks down a part of the
// columns, so that their block of B can stay packed from one to the next.
type denseProduct struct {
	product
	operands
	scratch            []scratch
	rowUnit            int  // Each task has a multiple of this many rows.
	rowParts, colParts int  // rowParts is set on each run, since the usable threads can change.
	transposesA        bool // Each task does so for its own rows.
}

// dense returns a kernel that shares a product among the threads.
func (p *program) dense(g product, x operands) kernel {
	threads := p.threadsFor(g.cost())
	d := &denseProduct{product: g, operands: x, scratch: p.scratch, rowUnit: simd.TileRows}
	d.colParts = min(g.n/stripCols, threads, ceilDiv(threads*enoughRows, g.m))
	d.colParts = max(d.colParts, ceilDiv(g.n, g.cols))
	task := d.runTask
	multiply := func() {
		d.rowParts = d.rowPartsFor(min(threads, p.pool.usable))
		p.forgetPackedParts()
		p.pool.run(threads, d.rowParts*d.colParts, task)
	}
	if !g.transA || readsStridedA(g) {
		return multiply
	}

	d.rowA, d.stepA = g.k, 1
	if d.colParts == 1 && d.isOneBlock() {
		// Only one task needs each row, so that one makes it where it stays cached.
		d.transposesA = true
		d.rowUnit = 2 * transposedBand
		p.reserveTemp(privateRows * g.k)
		return multiply
	}
	transpose := p.transposeToStaging(x.a, g.m, g.k)
	return func() {
		transpose()
		d.a = p.staging.values
		multiply()
	}
}

// readsStridedA reports whether a product reads a transposed A where it lies. Otherwise A is
// first copied into row-major order, which pays only if it is large, and is either read for
// several strips of columns or has rows that compete for the same sets of the cache.
func readsStridedA(g product) bool {
	const smallA = 16 << 10
	const conflictingStride = 128
	return g.m*g.k <= smallA || g.n <= stripCols && g.m%conflictingStride != 0
}

// isOneBlock reports whether a block of B has all of its rows.
func (d *denseProduct) isOneBlock() bool { return d.depth == d.k }

func (d *denseProduct) rowPartsFor(threads int) int {
	parts := evenRowParts(threads, d.colParts)
	if d.isOneBlock() {
		parts = fineRowParts(threads, d.colParts, d.cost())
	}
	return min(parts, ceilDiv(d.m, d.rowUnit))
}

// fineRowParts is evenRowParts for tasks that cost nothing to start, of which each thread gets several.
func fineRowParts(threads, colParts int, cost float64) int {
	parts := evenRowParts(threads, colParts)
	return parts * ceilDiv(threads*tasksPerThread(threads, cost), parts*colParts)
}

// evenRowParts returns the fewest parts to cut the rows into, so that threads get even work
// when the columns are in colParts parts.
func evenRowParts(threads, colParts int) int {
	if colParts%threads == 0 || colParts >= 4*threads {
		return 1
	}
	rowParts := 1
	for rowParts*colParts%threads != 0 {
		rowParts++
	}
	return rowParts
}

func (d *denseProduct) runTask(thread, index int) {
	s := &d.scratch[thread]
	rowPart, colPart := index%d.rowParts, index/d.rowParts
	top, bottom := partOf(d.m, d.rowUnit, rowPart, d.rowParts)
	left, right := partOf(d.n, stripCols, colPart, d.colParts)
	if !d.isOneBlock() {
		d.multiply(s, &d.operands, top, bottom, left, right)
		return
	}
	block := d.blockAt(0, left, right)
	if s.packedPart != colPart {
		d.packPanels(s.packedB, d.b, block)
		s.packedPart = colPart
	}
	if !d.transposesA {
		d.multiplyBlock(s, &d.operands, block, d.a[top*d.rowA:], top, bottom)
		return
	}
	for ; top < bottom; top += privateRows {
		rows := min(privateRows, bottom-top)
		d.set.Transpose(s.temp, d.k, d.a[top:], d.m, d.k, rows)
		d.multiplyBlock(s, &d.operands, block, s.temp, top, top+rows)
	}
}

// partOf cuts the range from 0 to n at multiples of a unit, and returns the i'th of that many parts.
func partOf(n, unit, i, parts int) (from, to int) {
	units := ceilDiv(n, unit)
	return units * i / parts * unit, min(n, units*(i+1)/parts*unit)
}

// transposeToStaging returns a kernel that writes a[k,m] to the staging area as [m,k].
func (p *program) transposeToStaging(a []float32, m, k int) kernel {
	const widest = 16 * transposedBand
	p.staging.needValues = max(p.staging.needValues, len(a))
	return p.split(ceilDiv(m, transposedBand), transposedBand*k/2, func(_ *scratch, from, to int) {
		bottom := min(to*transposedBand, m)
		for top := from * transposedBand; top < bottom; top += widest {
			p.set.Transpose(p.staging.values[top*k:], k, a[top:], m, k, min(widest, bottom-top))
		}
	})
}
