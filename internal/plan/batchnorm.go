package plan

import "math"

// Channels is the shape [N,C,Pixels] of the tensors of a batch norm.
type Channels struct{ N, C, Pixels int }

// Len is the number of values in a tensor of that shape.
func (s Channels) Len() int { return s.N * s.C * s.Pixels }

// placesOf lists the indexes of a channel's values.
func (s Channels) placesOf(channel int) []int {
	var places []int
	for n := range s.N {
		for pixel := range s.Pixels {
			places = append(places, (n*s.C+channel)*s.Pixels+pixel)
		}
	}
	return places
}

// BatchNorm writes the mean and the biased variance of each channel of X to Statistics[2,C], and computes
//
//	Y = (X - mean) / sqrt(variance + Epsilon) x Weight[C] + Bias[C] + Shortcut
//
// followed by a ReLU if it is asked for. Shortcut is optional.
type BatchNorm struct {
	Channels
	Y, Statistics             Buffer
	X, Weight, Bias, Shortcut Buffer
	Epsilon                   float32
	ReLU                      bool
}

func (o BatchNorm) Operands() []Operand {
	return []Operand{
		writes(o.Y, o.Len()),
		writes(o.Statistics, 2*o.C),
		reads(o.X, o.Len()),
		reads(o.Weight, o.C),
		reads(o.Bias, o.C),
		optional(reads(o.Shortcut, o.Len())),
	}
}

func (o BatchNorm) Reference(arena []float32, _ *Args) {
	y, statistics, x := o.Y.In(arena), o.Statistics.In(arena), o.X.In(arena)
	for c := range o.C {
		places := o.placesOf(c)
		values := make([]float64, len(places))
		for i, place := range places {
			values[i] = float64(x[place])
		}
		mean, variance := meanAndVariance(values)
		statistics[c], statistics[o.C+c] = float32(mean), float32(variance)
		deviation := math.Sqrt(variance + float64(o.Epsilon))
		for i, place := range places {
			result := (values[i]-mean)/deviation*float64(o.Weight.In(arena)[c]) + float64(o.Bias.In(arena)[c])
			if o.Shortcut.Len > 0 {
				result += float64(o.Shortcut.In(arena)[place])
			}
			if o.ReLU {
				result = relu(result)
			}
			y[place] = float32(result)
		}
	}
}

// BatchNormGrad is the backward pass of a BatchNorm. From YGrad it computes XGrad, and in
// VariableGrads[2,C] the gradients by the weight and the bias. If Activated is present, it is the
// output of a ReLU that followed, whose gradient is applied first.
// XGrad may be the same buffer as YGrad or, if there is no ReLU, as X.
type BatchNormGrad struct {
	Channels
	XGrad, VariableGrads                    Buffer
	YGrad, X, Weight, Statistics, Activated Buffer
	Epsilon                                 float32
}

func (o BatchNormGrad) Operands() []Operand {
	return []Operand{
		writes(o.XGrad, o.Len()),
		writes(o.VariableGrads, 2*o.C),
		reads(o.YGrad, o.Len()),
		reads(o.X, o.Len()),
		reads(o.Weight, o.C),
		reads(o.Statistics, 2*o.C),
		optional(reads(o.Activated, o.Len())),
	}
}

func (o BatchNormGrad) Reference(arena []float32, _ *Args) {
	statistics, variableGrads := o.Statistics.In(arena), o.VariableGrads.In(arena)
	for c := range o.C {
		places := o.placesOf(c)
		mean := float64(statistics[c])
		deviation := math.Sqrt(float64(statistics[o.C+c]) + float64(o.Epsilon))
		grad, normalized := make([]float64, len(places)), make([]float64, len(places))
		var weightGrad, biasGrad float64
		for i, place := range places {
			grad[i] = float64(o.YGrad.In(arena)[place])
			if o.Activated.Len > 0 {
				grad[i] = reluGrad(grad[i], float64(o.Activated.In(arena)[place]))
			}
			normalized[i] = (float64(o.X.In(arena)[place]) - mean) / deviation
			weightGrad += grad[i] * normalized[i]
			biasGrad += grad[i]
		}
		variableGrads[c], variableGrads[o.C+c] = float32(weightGrad), float32(biasGrad)
		for i, slope := range normalizationGrad(grad, normalized, deviation) {
			o.XGrad.In(arena)[places[i]] = float32(slope * float64(o.Weight.In(arena)[c]))
		}
	}
}

func meanAndVariance(x []float64) (mean, variance float64) {
	count := float64(len(x))
	for _, v := range x {
		mean += v / count
	}
	for _, v := range x {
		variance += (v - mean) * (v - mean) / count
	}
	return mean, variance
}

// normalizationGrad returns the gradient by some values, given that by their normalized form.
func normalizationGrad(grad, normalized []float64, deviation float64) []float64 {
	count := float64(len(grad))
	var meanGrad, meanProduct float64
	for i := range grad {
		meanGrad += grad[i] / count
		meanProduct += grad[i] * normalized[i] / count
	}
	result := make([]float64, len(grad))
	for i := range grad {
		result[i] = (grad[i] - meanGrad - normalized[i]*meanProduct) / deviation
	}
	return result
}
