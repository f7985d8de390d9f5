// Package assess shows what a model has learned. For a classifier that is its guesses, and
// from those its accuracy, its confusions and its worst mistakes. For a regression it is
// its estimates, and their errors.
package assess

import (
	"context"
	"slices"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/support/scoring"
)

// A Guess is the class that a model gives an example.
type Guess struct {
	Example     int
	Class       int
	Probability float64
	Label       int // the right class, or noLabel

	// Outputs and Probabilities have a value for each class. They are valid only until the next guess.
	Outputs       []float32
	Probabilities []float64
}

const noLabel = -1

// HasClasses reports whether the data's targets are one-hot, or are integer labels.
func HasClasses(data datasets.Source) bool { return data.Shape().OneHot || hasIntegerLabels(data) }

func hasIntegerLabels(data datasets.Source) bool {
	named, isNamed := data.(datasets.BatchSource)
	if !isNamed {
		return false
	}
	_, target := named.Fields()
	return target.Type == datasets.Int32
}

// Classify calls use with the guess for each example, in order. An example that has
// several integer labels, such as a sequence, gets a guess for each that is not ignored.
func Classify(ctx context.Context, model *engine.Trained, data datasets.Source, use func(Guess)) error {
	var probabilities []float64
	return forEachRow(ctx, model, data, func(r row) {
		probabilities = slices.Grow(probabilities[:0], len(r.outputs))[:len(r.outputs)]
		scoring.Probabilities(probabilities, r.outputs)
		class := slices.Index(r.outputs, slices.Max(r.outputs))
		label := r.label
		if r.target != nil {
			label = labelOf(r.target)
		}
		use(Guess{
			Example:       r.example,
			Class:         class,
			Probability:   probabilities[class],
			Label:         label,
			Outputs:       r.outputs,
			Probabilities: probabilities,
		})
	})
}

// labelOf reads a one-hot target. That of an example with no label is all zeros.
func labelOf(target []float32) int {
	largest := slices.Max(target)
	if largest > 0 {
		return slices.Index(target, largest)
	}
	return noLabel
}
