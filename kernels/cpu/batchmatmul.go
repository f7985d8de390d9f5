package cpu

import "github.com/trainer/trainer/internal/plan"

func init() { register((*program).batchMatMul) }

// maxSmallProduct is the cost above which a product gains little from having a thread to itself.
const maxSmallProduct = 1 << 20

// batchMatMul computes C[Batch,M,N] = A[Batch,M,K] x B[Batch,K,N]. Small products go whole to one
// thread each. Large ones run one after another, each on all the threads. Both ways sum in order
// of k and neither skips zeros, so they give the same bits.
func (p *program) batchMatMul(o plan.BatchMatMul) kernel {
	g := p.prepare(&product{m: o.M, n: o.N, k: o.K, transA: o.TransA, transB: o.TransB})
	c, a, b := o.C.In(p.arena), o.A.In(p.arena), o.B.In(p.arena)
	operandsOf := func(i int) operands {
		return operands{
			c: c[i*g.m*g.n:][:g.m*g.n],
			a: a[i*g.m*g.k:][:g.m*g.k],
			b: b[i*g.k*g.n:][:g.k*g.n],
		}
	}

	if o.Precision == plan.Float32 && g.cost() <= maxSmallProduct && o.Batch >= p.threadsFor(g.cost()) {
		return p.split(o.Batch, 64+int(g.cost()), func(s *scratch, from, to int) {
			for i := from; i < to; i++ {
				x := operandsOf(i)
				g.multiplyAll(s, &x)
			}
		})
	}

	products := make([]kernel, o.Batch)
	for i := range products {
		if o.Precision == plan.BF16 {
			products[i] = p.bf16Product(*g, operandsOf(i))
		} else {
			products[i] = p.dense(*g, operandsOf(i))
		}
	}
	return func() {
		for _, multiply := range products {
			multiply()
		}
	}
}
