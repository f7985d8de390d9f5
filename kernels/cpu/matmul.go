package cpu

import (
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
	if o.Precision == plan.BF16 {
		return p.bf16Product(*g, x)
	}
	return p.sparseOrDense(*g, x, p.dense(*g, x))
}
