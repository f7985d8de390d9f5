package cpu

import (
	"math"

	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

func init() {
	register((*program).batchNorm)
	register((*program).batchNormGrad)
}

// These kernels are for a batch norm whose planes are very small, such as that of a dense layer. A
// thread copies one channel at a time into a run of its own. imagenorm.go has the kernels for pictures.

// noFloor is the Floor of a simd.Combination that has none.
var noFloor = float32(math.Inf(-1))

// minPlane is the fewest pixels for which a plane is worth a vector loop of its own.
const minPlane = 8

// A channelCopier moves the channels of tensors [N,C,Pixels] to and from slots in a thread's memory.
type channelCopier struct{ plan.Channels }

func (p *program) channelCopier(shape plan.Channels, slots int) channelCopier {
	k := channelCopier{shape}
	p.reserveTemp(slots * k.count())
	return k
}

// count is the number of values in a channel.
func (k channelCopier) count() int { return k.N * k.Pixels }

// load returns a slot that it has filled with a channel.
func (k channelCopier) load(s *scratch, slot int, tensor []float32, c int) []float32 {
	values := s.temp[slot*k.count():][:k.count()]
	for pixel := range k.Pixels {
		for n := range k.N {
			values[pixel*k.N+n] = tensor[(n*k.C+c)*k.Pixels+pixel]
		}
	}
	return values
}

func (k channelCopier) store(values, tensor []float32, c int) {
	for pixel := range k.Pixels {
		for n := range k.N {
			tensor[(n*k.C+c)*k.Pixels+pixel] = values[pixel*k.N+n]
		}
	}
}

// inverseDeviation is 1/sqrt(variance + epsilon).
func inverseDeviation(variance, epsilon float32) float32 {
	return float32(1 / math.Sqrt(float64(variance+epsilon)))
}

// normFormula gives a channel of Y from those of X and the shortcut.
func normFormula(o plan.BatchNorm, mean, variance, weight, bias float32) simd.Combination {
	scale := weight * inverseDeviation(variance, o.Epsilon)
	formula := simd.Combination{Centre: mean, ScaleA: scale, Shift: bias, Floor: noFloor}
	if o.ReLU {
		formula.Floor = 0
	}
	if o.Shortcut.Len > 0 {
		formula.ScaleB = 1
	}
	return formula
}

// normGradFormula takes a channel's sums of the gradient and of the gradient x (X - mean). It writes
// that channel's variableGrads, and returns the formula that gives XGrad from X and the gradient.
func normGradFormula(o plan.BatchNormGrad, c int, sum, dot float32, weight, statistics, variableGrads []float32) simd.Combination {
	count := float32(o.N * o.Pixels)
	inverse := inverseDeviation(statistics[o.C+c], o.Epsilon)
	weightGrad, biasGrad := dot*inverse, sum
	variableGrads[c], variableGrads[o.C+c] = weightGrad, biasGrad
	scale := weight[c] * inverse
	return simd.Combination{
		Centre: statistics[c],
		ScaleA: -scale * inverse * weightGrad / count,
		Shift:  -scale * biasGrad / count,
		ScaleB: scale,
		Floor:  noFloor,
	}
}

func (p *program) batchNorm(o plan.BatchNorm) kernel {
	allY, allX, shortcuts := o.Y.In(p.arena), o.X.In(p.arena), o.Shortcut.In(p.arena)
	weight, bias, statistics := o.Weight.In(p.arena), o.Bias.In(p.arena), o.Statistics.In(p.arena)
	copier := p.channelCopier(o.Channels, 2)
	count := float64(copier.count())
	return p.split(o.C, 64+copier.count(), func(s *scratch, from, to int) {
		for c := from; c < to; c++ {
			x := copier.load(s, 0, allX, c)
			sum, _ := p.set.Sums(x, x, 0, 0)
			mean := float32(float64(sum) / count)
			_, squares := p.set.Sums(x, x, mean, mean)
			variance := float32(float64(squares) / count)
			statistics[c], statistics[o.C+c] = mean, variance

			shortcut := x // It is multiplied by zero.
			if shortcuts != nil {
				shortcut = copier.load(s, 1, shortcuts, c)
			}
			p.set.Combine(x, x, shortcut, normFormula(o, mean, variance, weight[c], bias[c]))
			copier.store(x, allY, c)
		}
	})
}

func (p *program) batchNormGrad(o plan.BatchNormGrad) kernel {
	xGrads, yGrads := o.XGrad.In(p.arena), o.YGrad.In(p.arena)
	allX, allActivated := o.X.In(p.arena), o.Activated.In(p.arena)
	weight, statistics, variableGrads := o.Weight.In(p.arena), o.Statistics.In(p.arena), o.VariableGrads.In(p.arena)
	reluGrad := p.set.Map(plan.ReLUGrad)
	copier := p.channelCopier(o.Channels, 3)
	return p.split(o.C, 64+copier.count(), func(s *scratch, from, to int) {
		for c := from; c < to; c++ {
			x, grad := copier.load(s, 0, allX, c), copier.load(s, 1, yGrads, c)
			if allActivated != nil {
				reluGrad(grad, grad, copier.load(s, 2, allActivated, c))
			}
			sum, dot := p.set.Sums(grad, x, 0, statistics[c])
			p.set.Combine(grad, x, grad, normGradFormula(o, c, sum, dot, weight, statistics, variableGrads))
			copier.store(grad, xGrads, c)
		}
	})
}
