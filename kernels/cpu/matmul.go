package cpu

import (
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

func init() { register((*program).matMul) }

// matMul computes C[M,N] = A[M,K] x B[K,N] and its epilogue.
func (p *program) matMul(o plan.MatMul) kernel {
	g := p.prepare(&product{m: o.M, n: o.N, k: o.K, transA: o.TransA, transB: o.TransB})
	if o.Activation == plan.ReLU {
		g.relu = true
	} else if o.Activation != "" {
		g.activation = p.set.Map(o.Activation)
	}
	if o.ActivationGrad != "" {
		g.activationGrad = p.set.Map(o.ActivationGrad)
	}
	x := operands{
		c:         o.C.In(p.arena),
		a:         o.A.In(p.arena),
		b:         o.B.In(p.arena),
		bias:      o.Bias.In(p.arena),
		activated: o.Activated.In(p.arena),
	}
	return p.sparseOrDense(*g, x, p.dense(*g, x))
}

// readsStridedA reports whether a product reads a transposed A where it lies. Otherwise A is
// first copied into row-major order, which pays only if it is large, and is either read for
// several strips of columns or has rows that compete for the same sets of the cache.
func readsStridedA(g product) bool {
	const smallA = 16 << 10
	const conflictingStride = 128
	return g.m*g.k <= smallA || g.n <= stripCols && g.m%conflictingStride != 0
}

// dense returns a kernel that cuts C into a grid of tasks, and shares them among the threads.
func (p *program) dense(g product, x operands) kernel {
	threads := p.threadsFor(g.cost())
	tiles := ceilDiv(g.m, simd.TileRows)
	strips := ceilDiv(g.n, stripCols)

	// Threads that share columns each pack them, so columns are split first.
	colParts := ceilDiv(g.n, g.cols)
	if g.m < g.n/4 {
		colParts = max(colParts, min(threads, strips))
	}
	var rowParts int // set on each run, since the usable threads can change
	task := func(thread, index int) {
		i, j := index/colParts, index%colParts
		top := tiles * i / rowParts * simd.TileRows
		bottom := min(g.m, tiles*(i+1)/rowParts*simd.TileRows)
		left := strips * j / colParts * stripCols
		right := min(g.n, strips*(j+1)/colParts*stripCols)
		g.multiply(&p.scratch[thread], &x, top, bottom, left, right)
	}
	multiply := func() {
		rowParts = min(tiles, rowPartsFor(min(threads, p.pool.usable), colParts))
		p.pool.run(threads, rowParts*colParts, task)
	}
	if !g.transA || readsStridedA(g) {
		return multiply
	}

	transpose := p.transposeToStaging(x.a, g.m, g.k)
	g.rowA, g.stepA = g.k, 1
	return func() {
		transpose()
		x.a = p.staging.values
		multiply()
	}
}

// transposeToStaging returns a kernel that writes a[k,m] to the staging area as [m,k].
func (p *program) transposeToStaging(a []float32, m, k int) kernel {
	const band = 16 // rows of the result
	p.staging.needValues = max(p.staging.needValues, len(a))
	return p.split(ceilDiv(m, band), band*k/2, func(_ *scratch, from, to int) {
		for top := from * band; top < min(to*band, m); top += band {
			p.set.Transpose(p.staging.values[top*k:], k, a[top:], m, k, min(band, m-top))
		}
	})
}

// rowPartsFor returns the parts to cut the rows into, so that threads get even work
// when the columns are in colParts parts.
func rowPartsFor(threads, colParts int) int {
	if colParts%threads == 0 || colParts >= 4*threads {
		return 1
	}
	rowParts := 1
	for rowParts*colParts%threads != 0 {
		rowParts++
	}
	return rowParts
}
