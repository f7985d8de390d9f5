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

// suitIDs changes a recipe for a model with sparse tables, and for layers over ratings.
func (plan *recipe) suitIDs(data *schema.Schema, model string, examples int) {
	const (
		// Batches stay small beside the data, so that most rows are in a batch at most once.
		largestBatch = 1024
		fewestSteps  = 300 // in an epoch
	)
	isHashed := data.Table.Buckets() > 0
	if model != fm && !isHashed && !hasRatings(data) {
		return
	}
	plan.embeddingSize = 32
	plan.penalty = 0.12
	plan.batchSize = min(plan.batchSize, max(16, powerOfTwoUpTo(min(largestBatch, examples/fewestSteps))))
}

func powerOfTwoUpTo(n int) int { return 1 << int(math.Log2(float64(max(1, n)))) }

// idRates has the learning rate for each rule that can train a table.
var idRates = map[optim.Rule]float64{optim.Adagrad: 0.05, optim.Adam: 0.003, optim.AdamW: 0.003, optim.SGD: 0.5}

// choosePenalised chooses the optimizer for a recipe that has a penalty.
func (c *chooser) choosePenalised(plan recipe, job *engine.Job) {
	optimizer := &job.Optimizer
	if optimizer.Momentum == 0 {
		choose(c, "optimizer", &optimizer.Rule, optim.Adagrad)
	}
	choose(c, "schedule", &optimizer.Schedule, plan.schedule)
	choose(c, "learning-rate", &optimizer.LearningRate, cmp.Or(idRates[optimizer.Rule], plan.rate))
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
