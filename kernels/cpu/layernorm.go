package cpu

import "github.com/trainer/trainer/internal/plan"

func init() {
	register((*program).layerNorm)
	register((*program).layerNormGrad)
}

// layerNorm shares the rows of X[Rows,Width] among the threads.
func (p *program) layerNorm(o plan.LayerNorm) kernel {
	y, x, weight, bias := o.Y.In(p.arena), o.X.In(p.arena), o.Weight.In(p.arena), o.Bias.In(p.arena)
	return p.split(o.Rows, 64+o.Width, func(_ *scratch, from, to int) {
		first, end := from*o.Width, to*o.Width
		p.set.LayerNorm(y[first:end], x[first:end], weight, bias, o.Epsilon)
	})
}

func (p *program) layerNormGrad(o plan.LayerNormGrad) kernel {
	xGrad, weightGrads := o.XGrad.In(p.arena), o.WeightGrads.In(p.arena)
	yGrad, x, weight := o.YGrad.In(p.arena), o.X.In(p.arena), o.Weight.In(p.arena)
	return p.split(o.Rows, 100+2*o.Width, func(_ *scratch, from, to int) {
		first, end := from*o.Width, to*o.Width
		p.set.LayerNormGrad(xGrad[first:end], weightGrads[first:end], yGrad[first:end], x[first:end], weight, o.Epsilon)
	})
}
