package main

import (
	"cmp"
	"math"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/schema"
)

// This file is what --auto chooses for models of ids, which would learn their examples by heart
// with the usual recipe. docs/recommenders.md gives the results, and the data that they were tuned on.

// hasRatings reports whether the labels are ratings, and there are ids to learn them from.
func hasRatings(data *schema.Schema) bool {
	ids, _ := data.Table.Embedding()
	return ids > 0 && data.Target != nil && data.Target.Range != nil
}

// suitsFM reports whether --auto chooses --model fm. Ids that are all listed come only from a
// table that the reader took for one of ratings, even if those are two classes.
func suitsFM(data *schema.Schema) bool {
	return data.Table.IDsOnly() && (hasRatings(data) || data.Table.Buckets() == 0)
}

// suitIDs changes the recipe for a factorization machine, and for layers over hashed ids or ratings.
func (plan *recipe) suitIDs(data *schema.Schema, model string, examples int) {
	isHashed := data.Table.Buckets() > 0
	if model != fm && !isHashed && !hasRatings(data) {
		return
	}
	// A row learns only in the steps that use it, so an epoch needs many steps.
	const (
		stepsInEpoch  = 200
		smallestBatch = 16
	)
	for plan.batchSize > smallestBatch && examples/plan.batchSize < stepsInEpoch {
		plan.batchSize /= 2
	}
	plan.widths = "64"
	plan.activation = "relu"
	plan.embeddingSize = 32
	plan.hasTables = model == fm || isHashed
	if model == fm {
		plan.penalty = 0.12
		plan.decayInRun = 12
	}
	ids, _ := data.Table.Embedding()
	switch {
	case isHashed && ids > 2: // Such a model is at its best after a pass or two.
		plan.embeddingSize = 16
		plan.epochs = math.Ceil(plan.epochs / 4)
	case model != fm:
		plan.epochs = math.Ceil(plan.epochs / 2)
	}
}

// tableRates has the learning rate for each rule that can train a table.
var tableRates = map[optim.Rule]float64{optim.Adam: 0.003, optim.AdamW: 0.003, optim.Adagrad: 0.05, optim.SGD: 0.5}

// chooseTableOptimizer is chooseOptimizer for a model with tables, which cannot have momentum.
func (c *chooser) chooseTableOptimizer(plan recipe, job *engine.Job, steps float64) {
	optimizer := &job.Optimizer
	rule := optim.AdamW
	if plan.penalty > 0 {
		rule = optim.Adam
	}
	if optimizer.Momentum == 0 { // Otherwise the engine says that a table cannot have any.
		choose(c, "optimizer", &optimizer.Rule, rule)
	}
	c.chooseSchedule(plan, optimizer)
	choose(c, "learning-rate", &optimizer.LearningRate, cmp.Or(tableRates[optimizer.Rule], plan.rate))
	if plan.penalty == 0 || optimizer.Rule == optim.AdamW {
		c.chooseDecay(plan, job, steps)
		return
	}
	// A row decays once in each step that uses it, while its gradient is a mean over the step's examples.
	examplesInStep := float64(job.BatchSize * batchesInStep(job))
	choose(c, "weight-decay", &optimizer.WeightDecay, twoDigits(2*plan.penalty/examplesInStep))
}

// keepFM is keepModel for a factorization machine. It reports whether the weights are those of one.
func (c *chooser) keepFM(weights []graph.Weight) bool {
	isFM := false
	for _, weight := range weights {
		switch weight.Name {
		case fmBias:
			isFM = true
			choose(c, modelFlag.Name, nil, fm)
		case fmNumberFactors:
			choose(c, embeddingSizeFlag.Name, nil, weight.Shape[len(weight.Shape)-1])
		}
	}
	return isFM
}
