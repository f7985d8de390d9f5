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

// A thread takes a whole channel, which stays in its cache from one pass over it to the next.

// noFloor is the Floor of a simd.Combination that has none.
var noFloor = float32(math.Inf(-1))

// minPlane is the fewest pixels for which a plane is worth a call of a vector loop.
const minPlane = 8

// A channel is the values of one channel of a tensor, as planes of equal size.
type channel struct {
	values               []float32
	planes, size, stride int
}

func (c channel) plane(i int) []float32 { return c.values[i*c.stride:][:c.size] }

// A channelCutter finds the channels of tensors [N,C,Pixels]. If their planes are very small, it
// stands a copy in a thread's memory in for each channel, as one plane. A slot numbers such a copy.
type channelCutter struct {
	plan.Channels
	copies bool
}

func (p *program) channelCutter(shape plan.Channels, slots int) channelCutter {
	k := channelCutter{Channels: shape, copies: shape.Pixels < minPlane}
	if k.copies {
		p.reserveTemp(slots * k.count())
	}
	return k
}

// count is the number of values in a channel.
func (k channelCutter) count() int { return k.N * k.Pixels }

// output returns a channel that is to be written, and then passed to finish.
func (k channelCutter) output(s *scratch, slot int, tensor []float32, c int) channel {
	if k.copies {
		return channel{values: s.temp[slot*k.count():], planes: 1, size: k.count()}
	}
	return channel{values: tensor[c*k.Pixels:], planes: k.N, size: k.Pixels, stride: k.C * k.Pixels}
}

// input returns a channel that is to be read.
func (k channelCutter) input(s *scratch, slot int, tensor []float32, c int) channel {
	found := k.output(s, slot, tensor, c)
	if k.copies {
		for pixel := range k.Pixels {
			for n := range k.N {
				found.values[pixel*k.N+n] = tensor[(n*k.C+c)*k.Pixels+pixel]
			}
		}
	}
	return found
}

func (k channelCutter) finish(written channel, tensor []float32, c int) {
	if !k.copies {
		return
	}
	for pixel := range k.Pixels {
		for n := range k.N {
			tensor[(n*k.C+c)*k.Pixels+pixel] = written.values[pixel*k.N+n]
		}
	}
}

// channelSums is Set.Sums over every plane.
func (p *program) channelSums(a, b channel, centreA, centreB float32) (sum, dot float64) {
	for i := range a.planes {
		planeSum, planeDot := p.set.Sums(a.plane(i), b.plane(i), centreA, centreB)
		sum += float64(planeSum)
		dot += float64(planeDot)
	}
	return sum, dot
}

// inverseDeviation is 1/sqrt(variance + epsilon).
func inverseDeviation(variance, epsilon float32) float32 {
	return float32(1 / math.Sqrt(float64(variance+epsilon)))
}

func (p *program) batchNorm(o plan.BatchNorm) kernel {
	allY, allX, shortcuts := o.Y.In(p.arena), o.X.In(p.arena), o.Shortcut.In(p.arena)
	weight, bias, statistics := o.Weight.In(p.arena), o.Bias.In(p.arena), o.Statistics.In(p.arena)
	cutter := p.channelCutter(o.Channels, 3)
	count := float64(cutter.count())
	return p.split(o.C, 64+cutter.count(), func(s *scratch, from, to int) {
		for c := from; c < to; c++ {
			x := cutter.input(s, 0, allX, c)
			sum, _ := p.channelSums(x, x, 0, 0)
			mean := float32(sum / count)
			_, squares := p.channelSums(x, x, mean, mean)
			variance := float32(squares / count)
			statistics[c], statistics[o.C+c] = mean, variance

			scale := weight[c] * inverseDeviation(variance, o.Epsilon)
			formula := simd.Combination{Centre: mean, ScaleA: scale, Shift: bias[c], Floor: noFloor}
			if o.ReLU {
				formula.Floor = 0
			}
			shortcut := x // It is multiplied by zero.
			if shortcuts != nil {
				shortcut = cutter.input(s, 1, shortcuts, c)
				formula.ScaleB = 1
			}
			y := cutter.output(s, 2, allY, c)
			for i := range y.planes {
				p.set.Combine(y.plane(i), x.plane(i), shortcut.plane(i), formula)
			}
			cutter.finish(y, allY, c)
		}
	})
}

func (p *program) batchNormGrad(o plan.BatchNormGrad) kernel {
	xGrads, yGrads := o.XGrad.In(p.arena), o.YGrad.In(p.arena)
	allX, allActivated := o.X.In(p.arena), o.Activated.In(p.arena)
	weight, statistics, variableGrads := o.Weight.In(p.arena), o.Statistics.In(p.arena), o.VariableGrads.In(p.arena)
	reluGrad := p.set.Map(plan.ReLUGrad)
	cutter := p.channelCutter(o.Channels, 4)
	count := float32(cutter.count())
	return p.split(o.C, 64+cutter.count(), func(s *scratch, from, to int) {
		for c := from; c < to; c++ {
			x, grad := cutter.input(s, 0, allX, c), cutter.input(s, 1, yGrads, c)
			result := cutter.output(s, 2, xGrads, c)
			if allActivated != nil {
				activated := cutter.input(s, 3, allActivated, c)
				for i := range result.planes {
					reluGrad(result.plane(i), grad.plane(i), activated.plane(i))
				}
				grad = result
			}
			mean, inverse := statistics[c], inverseDeviation(statistics[o.C+c], o.Epsilon)
			sum, dot := p.channelSums(grad, x, 0, mean)
			weightGrad, biasGrad := float32(dot)*inverse, float32(sum)
			variableGrads[c], variableGrads[o.C+c] = weightGrad, biasGrad

			scale := weight[c] * inverse
			formula := simd.Combination{
				Centre: mean,
				ScaleA: -scale * inverse * weightGrad / count,
				Shift:  -scale * biasGrad / count,
				ScaleB: scale,
				Floor:  noFloor,
			}
			for i := range result.planes {
				p.set.Combine(result.plane(i), x.plane(i), grad.plane(i), formula)
			}
			cutter.finish(result, xGrads, c)
		}
	})
}
