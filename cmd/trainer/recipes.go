package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/formats/schema"
)

// This file is what --auto chooses. docs/tables.md gives the results, and the data that
// the figures were tuned on.

// A recipe is a model and its training.
type recipe struct {
	model      string
	widths     string // of an MLP's hidden layers, as --hidden takes them
	activation string
	dropout    float64

	rate      float64 // for Adam and AdamW
	schedule  optim.Schedule
	batchSize int
	epochs    float64
	// decayInRun is the weight decay times the rate, summed over all steps. Fixing that sum
	// gives a short run on few examples the strong decay that it needs.
	decayInRun float64

	// These are set for a model of ids.
	embeddingSize int
	hasTables     bool
	// penalty weighs the sum of the squares of the rows that an example uses against the
	// example's loss. It takes the place of decayInRun, except for AdamW.
	penalty float64
}

const (
	// The rate falls to zero over the whole run, so the best score often comes late. A job
	// therefore stops early only after half of its length without a gain.
	scoresInRun   = 30
	patienceShare = 0.5

	// imageSize is the side to which pictures of different sizes are scaled.
	imageSize = 32

	// These are for a user who asks for SGD.
	sgdRate     = 0.02
	sgdMomentum = 0.9
)

// validationShare is a tenth, unless that is more than a good score needs. It is zero if
// there are too few examples to spare any.
func validationShare(examples int) float64 {
	const (
		tooFew = 20
		enough = 20_000
	)
	if examples < tooFew {
		return 0
	}
	return twoDigits(min(0.1, enough/float64(examples)))
}

// A size says how to train on up to so many examples.
type size struct {
	examples  int
	width     int
	batchSize int
	epochs    float64
}

var sizes = []size{
	{examples: 150, width: 128, batchSize: 16, epochs: 150},
	{examples: 1_000, width: 128, batchSize: 32, epochs: 80},
	{examples: 3_000, width: 128, batchSize: 64, epochs: 60},
	{examples: 10_000, width: 128, batchSize: 128, epochs: 50},
	{examples: 30_000, width: 128, batchSize: 256, epochs: 30},
	{examples: 100_000, width: 128, batchSize: 256, epochs: 20},
	{examples: 1_000_000, width: 128, batchSize: 512, epochs: 12},
	{examples: math.MaxInt, width: 256, batchSize: 1024, epochs: 5},
}

// recipeFor takes the number of training examples.
func recipeFor(data *schema.Schema, examples int) recipe {
	chosen := sizes[slices.IndexFunc(sizes, func(s size) bool { return examples <= s.examples })]
	plan := recipe{
		model:      mlp,
		widths:     fmt.Sprintf("%d,%[1]d", chosen.width),
		activation: "gelu",
		dropout:    0.1,
		rate:       0.005,
		schedule:   optim.Cosine,
		batchSize:  min(chosen.batchSize, examples),
		epochs:     chosen.epochs,
		decayInRun: 4,
	}
	if len(data.Input) == 3 {
		plan.suitImages(data.Input[1], data.Input[2])
	}
	return plan
}

// suitImages chooses convolutions, unless the images are too small for LeNet-5's.
func (plan *recipe) suitImages(height, width int) {
	const smallestSide = 16
	if min(height, width) >= smallestSide {
		plan.model = lenet5
	}
	plan.activation = "relu"
	plan.rate = 0.003
	plan.schedule = optim.OneCycle
	plan.batchSize = min(plan.batchSize, 128)
	plan.epochs = math.Ceil(plan.epochs / 2)
	plan.decayInRun = 1
}

// twoDigits rounds a choice, so that it prints as a person would write it.
func twoDigits(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 1, 64), 64)
	return rounded
}
