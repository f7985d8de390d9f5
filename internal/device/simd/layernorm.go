package simd

import "math"

// LayerNorms are plan.LayerNorm and plan.LayerNormGrad for some rows, each as long as weight.
type LayerNorms struct {
	// LayerNorm takes a bias that may be nil.
	LayerNorm     func(y, x, weight, bias []float32, epsilon float32)
	LayerNormGrad func(xGrad, weightGrads, yGrad, x, weight []float32, epsilon float32)
}

var portableLayerNorms = LayerNorms{LayerNorm: layerNorm, LayerNormGrad: layerNormGrad}

// statistics returns a row's mean, and the inverse of its deviation.
func statistics(row []float32, epsilon float32) (mean, inverse float32) {
	count := float32(len(row))
	mean = sum(row) / count
	_, squares := sums(row, row, mean, mean)
	return mean, 1 / float32(math.Sqrt(float64(squares/count+epsilon)))
}

func layerNorm(y, x, weight, bias []float32, epsilon float32) {
	for first := 0; first < len(x); first += len(weight) {
		row := x[first:][:len(weight)]
		mean, inverse := statistics(row, epsilon)
		for j, v := range row {
			y[first+j] = (v - mean) * inverse * weight[j]
			if bias != nil {
				y[first+j] += bias[j]
			}
		}
	}
}

func layerNormGrad(xGrad, weightGrads, yGrad, x, weight []float32, epsilon float32) {
	count := float32(len(weight))
	for first := 0; first < len(x); first += len(weight) {
		row := x[first:][:len(weight)]
		mean, inverse := statistics(row, epsilon)
		weighted := xGrad[first:][:len(weight)]
		for j := range weighted {
			weighted[j] = yGrad[first+j] * weight[j]
		}
		total, dot := sums(weighted, row, 0, mean)
		shift := total / count
		slope := dot / count * inverse
		for j, v := range row {
			normalized := (v - mean) * inverse
			weightGrads[first+j] = yGrad[first+j] * normalized
			weighted[j] = (weighted[j] - shift - float32(normalized*slope)) * inverse
		}
	}
}
