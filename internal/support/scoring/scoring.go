// Package scoring has the arithmetic of scores, so that training and eval report the same figures.
package scoring

import (
	"cmp"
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

// A Ranking gathers the outputs of a model with two classes.
type Ranking struct{ examples []ranked }

type ranked struct {
	margin   float64 // by which the second class leads
	isSecond bool
}

// Add takes one example. It ignores a model with more classes.
func (r *Ranking) Add(outputs []float32, class int) {
	if len(outputs) == 2 {
		r.examples = append(r.examples, ranked{margin: float64(outputs[1]) - float64(outputs[0]), isSecond: class == 1})
	}
}

// AUC returns the area under the ROC curve: the chance that an example of the second class
// is ranked above one of the first, with a tie counting half. It needs some of each.
func (r *Ranking) AUC() (area float64, ok bool) {
	slices.SortFunc(r.examples, func(a, b ranked) int { return cmp.Compare(a.margin, b.margin) })
	var firsts, seconds, wins float64
	for rest := r.examples; len(rest) > 0; {
		var tiedFirsts, tiedSeconds float64
		margin := rest[0].margin
		for ; len(rest) > 0 && cmp.Compare(rest[0].margin, margin) == 0; rest = rest[1:] {
			if rest[0].isSecond {
				tiedSeconds++
			} else {
				tiedFirsts++
			}
		}
		wins += tiedSeconds * (firsts + tiedFirsts/2)
		firsts += tiedFirsts
		seconds += tiedSeconds
	}
	if firsts == 0 || seconds == 0 {
		return 0, false
	}
	return wins / (firsts * seconds), true
}
