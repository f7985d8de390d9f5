// Package scoring has the arithmetic of scores, so that training and eval report the same figures.
package scoring

import (
	"math"
	"slices"
)

// areProbabilities reports whether a model has applied a softmax of its own.
func areProbabilities(outputs []float32) bool {
	var sum float64
	for _, x := range outputs {
		sum += float64(x)
	}
	return slices.Min(outputs) >= 0 && math.Abs(sum-1) < 1e-6
}

// sumOfExps returns the largest output, and the denominator of the softmax once that is subtracted.
func sumOfExps(logits []float32) (largest, sum float64) {
	largest = float64(slices.Max(logits))
	for _, x := range logits {
		sum += math.Exp(float64(x) - largest)
	}
	return largest, sum
}

// Probabilities writes each class's. It takes the outputs for logits, and applies a
// softmax, unless they are probabilities already.
func Probabilities(into []float64, outputs []float32) {
	if areProbabilities(outputs) {
		for class, x := range outputs {
			into[class] = float64(x)
		}
		return
	}
	largest, sum := sumOfExps(outputs)
	for class, x := range outputs {
		into[class] = math.Exp(float64(x)-largest) / sum
	}
}

// LogLoss returns minus the logarithm of a class's probability.
func LogLoss(outputs []float32, class int) float64 {
	if areProbabilities(outputs) {
		return -math.Log(max(float64(outputs[class]), math.SmallestNonzeroFloat32))
	}
	largest, sum := sumOfExps(outputs)
	return math.Log(sum) + largest - float64(outputs[class])
}
