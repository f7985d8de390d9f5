package cpu

import (
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

func init() {
	register((*program).layerNorm)
	register((*program).layerNormGrad)
}

// normalize writes x with mean 0 and variance 1 to out, and returns the inverse of its deviation.
func (p *program) normalize(out, x []float32, epsilon float32) float32 {
	count := float32(len(x))
	mean := p.set.Sum(x) / count
	_, squares := p.set.Sums(x, x, mean, mean)
	inverse := inverseDeviation(squares/count, epsilon)
	p.set.Combine(out, x, x, simd.Combination{Centre: mean, ScaleA: inverse, Floor: noFloor})
	return inverse
}

// layerNorm shares the rows of X[Rows,Width] among the threads.
func (p *program) layerNorm(o plan.LayerNorm) kernel {
	y, x, weight, bias := o.Y.In(p.arena), o.X.In(p.arena), o.Weight.In(p.arena), o.Bias.In(p.arena)
	multiply, add := p.set.Map(plan.Mul), p.set.Map(plan.Add)
	n := o.Width
	return p.split(o.Rows, 64+n, func(_ *scratch, from, to int) {
		for i := from; i < to; i++ {
			row := y[i*n:][:n]
			p.normalize(row, x[i*n:][:n], o.Epsilon)
			multiply(row, row, weight)
			if bias != nil {
				add(row, row, bias)
			}
		}
	})
}

func (p *program) layerNormGrad(o plan.LayerNormGrad) kernel {
	xGrad, weightGrads := o.XGrad.In(p.arena), o.WeightGrads.In(p.arena)
	yGrad, x, weight := o.YGrad.In(p.arena), o.X.In(p.arena), o.Weight.In(p.arena)
	multiply := p.set.Map(plan.Mul)
	n := o.Width
	return p.split(o.Rows, 100+2*n, func(_ *scratch, from, to int) {
		for i := from; i < to; i++ {
			// Each result's row first holds a value on the way to it.
			grad, weighted, normalized := yGrad[i*n:][:n], xGrad[i*n:][:n], weightGrads[i*n:][:n]
			inverse := p.normalize(normalized, x[i*n:][:n], o.Epsilon)
			multiply(weighted, grad, weight)
			sum, dot := p.set.Sums(weighted, normalized, 0, 0)
			p.set.Combine(weighted, normalized, weighted, simd.Combination{
				ScaleA: -inverse * dot / float32(n),
				Shift:  -inverse * sum / float32(n),
				ScaleB: inverse,
				Floor:  noFloor,
			})
			multiply(normalized, normalized, grad)
		}
	})
}
