package main

import (
	"slices"
	"time"

	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/store"
)

// costs are the seconds that one core needs for the arithmetic of an exchange, for the whole model.
type costs struct {
	worker float64 // This packs a gradient and takes in the weights.
	add    float64 // This adds a gradient to the sum.
	update float64 // This is what a step's last gradient takes beyond that.
}

// measureCosts times a real store, and keeps the best of a few steps.
func measureCosts(spec training.Spec) (costs, error) {
	const steps = 5
	spec.Replicas = 3
	spec.Steps = steps
	pool := new(store.Pool)
	var state []*store.Vector
	for values := range slices.Chunk(make([]float32, spec.StateLen()), spec.Weights) {
		state = append(state, pool.Copy(values))
	}
	held := store.New(store.Config{Spec: spec, Share: spec.Share(0, 1), Pool: pool}, 0, state)
	gradient := slices.Repeat([]float32{1}, spec.Weights)
	weights := make([]float32, spec.Weights)

	var workerTimes []float64
	commitTimes := make([][]float64, spec.Replicas) // These go by a batch's place in its step.
	for batch := range steps * spec.Replicas {
		started := time.Now()
		held.CopyWeights(weights)
		packed := held.Pack(gradient)
		workerTimes = append(workerTimes, time.Since(started).Seconds())

		started = time.Now()
		if _, err := held.Commit(int64(batch), packed); err != nil {
			return costs{}, err
		}
		place := batch % spec.Replicas
		commitTimes[place] = append(commitTimes[place], time.Since(started).Seconds())
	}
	add := slices.Min(commitTimes[1])
	return costs{worker: slices.Min(workerTimes), add: add, update: max(0, slices.Min(commitTimes[2])-add)}, nil
}
