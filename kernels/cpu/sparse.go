package cpu

import (
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/simd"
)

// A zero in A adds nothing to a sum of finite values, so a product that skips them
// has the same bits as one that does not. It reads B once for each row, which pays
// if B stays in the second-level cache and A is mostly zeros, as images often are.
const (
	maxSparseB  = 128 << 10 // values
	maxDensity  = 0.3
	densityLook = 251 // samples; a prime, so that they do not fall in a few columns
)

// orSparse returns a kernel that looks at A on each run, and skips its zeros or calls dense.
func (p *program) orSparse(o plan.MatMul, g *product, x *operands, dense kernel) kernel {
	if p.set.SparseRow == nil || o.TransB || o.N < simd.MinSparseCols || o.K*o.N > maxSparseB {
		return dense
	}
	const band = 16 // rows of a transposed A to turn at once
	p.reserve(band * o.K)
	for i := range p.scratch {
		if s := &p.scratch[i]; len(s.indexes) < o.K+8 {
			s.indexes = make([]int32, o.K+8)
		}
	}
	add, relu := p.set.Map(plan.Add), p.set.Map(plan.ReLU)
	sparse := p.split(ceilDiv(o.M, band), band*o.K*o.N/32, func(s *scratch, from, to int) {
		for top := from * band; top < min(to*band, o.M); top += band {
			rows, a := min(band, o.M-top), x.a[top*o.K:]
			if o.TransA {
				a = s.temp
				p.set.Transpose(a, o.K, x.a[top:], o.M, o.K, rows)
			}
			for i := range rows {
				c := x.c[(top+i)*o.N:][:o.N]
				if p.set.SparseRow(c, a[i*o.K:][:o.K], x.b, s.indexes); x.bias != nil {
					add(c, c, x.bias)
				}
			}
			if c := x.c[top*o.N:][:rows*o.N]; g.relu {
				relu(c, c, nil)
			}
			g.finish(x, top, rows, 0, o.N)
		}
	})
	return func() {
		nonzero := 0
		for i := range densityLook {
			if x.a[i*len(x.a)/densityLook] != 0 {
				nonzero++
			}
		}
		if float64(nonzero) < maxDensity*densityLook {
			sparse()
		} else {
			dense()
		}
	}
}
