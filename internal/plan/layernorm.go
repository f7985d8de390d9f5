package plan

import "math"

// LayerNorm gives each row of X[Rows,Width] mean 0 and variance 1, multiplies it by Weight[Width],
// and adds Bias[Width] if that is present. The result is Y.
type LayerNorm struct {
	Y, X, Weight, Bias Buffer
	Rows, Width        int
	Epsilon            float32
}

func (o LayerNorm) Operands() []Operand {
	n := o.Rows * o.Width
	return []Operand{writes(o.Y, n), reads(o.X, n), reads(o.Weight, o.Width), optional(reads(o.Bias, o.Width))}
}

func (o LayerNorm) Reference(arena []float32, _ *Args) {
	for row := range o.Rows {
		first := row * o.Width
		normalized, _ := normalize(o.X.In(arena)[first:][:o.Width], o.Epsilon)
		for j, v := range normalized {
			v *= float64(o.Weight.In(arena)[j])
			if o.Bias.Len > 0 {
				v += float64(o.Bias.In(arena)[j])
			}
			o.Y.In(arena)[first+j] = float32(v)
		}
	}
}

// LayerNormGrad is the backward pass of a LayerNorm. From YGrad it computes XGrad, and each
// row's share of the gradient by the weight, which is WeightGrads[Rows,Width].
type LayerNormGrad struct {
	XGrad, WeightGrads Buffer
	YGrad, X, Weight   Buffer
	Rows, Width        int
	Epsilon            float32
}

func (o LayerNormGrad) Operands() []Operand {
	n := o.Rows * o.Width
	return []Operand{writes(o.XGrad, n), writes(o.WeightGrads, n), reads(o.YGrad, n), reads(o.X, n), reads(o.Weight, o.Width)}
}

func (o LayerNormGrad) Reference(arena []float32, _ *Args) {
	for row := range o.Rows {
		first := row * o.Width
		normalized, deviation := normalize(o.X.In(arena)[first:][:o.Width], o.Epsilon)
		weighted := make([]float64, o.Width)
		for j, grad := range o.YGrad.In(arena)[first:][:o.Width] {
			o.WeightGrads.In(arena)[first+j] = float32(float64(grad) * normalized[j])
			weighted[j] = float64(grad) * float64(o.Weight.In(arena)[j])
		}
		for j, slope := range normalizationGrad(weighted, normalized, deviation) {
			o.XGrad.In(arena)[first+j] = float32(slope)
		}
	}
}

// normalize returns x less its mean and divided by its deviation, and that deviation.
func normalize(x []float32, epsilon float32) (normalized []float64, deviation float64) {
	normalized = make([]float64, len(x))
	for i, v := range x {
		normalized[i] = float64(v)
	}
	mean, variance := meanAndVariance(normalized)
	deviation = math.Sqrt(variance + float64(epsilon))
	for i, v := range normalized {
		normalized[i] = (v - mean) / deviation
	}
	return normalized, deviation
}
