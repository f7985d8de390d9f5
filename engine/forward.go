package engine

import (
	"cmp"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/trainer/trainer/internal/compiler/graph"
)

// A forwardPass is a checked model for predictions, without its weights.
type forwardPass struct {
	model  *graph.Model
	inputs []graph.Field // These are the inputs that the output depends on.
	output []int         // This is the shape for one example.
	schema string        // This describes the training data, or is empty.
	// warnOfMixing logs a warning, once, if the model mixes the examples of a batch.
	warnOfMixing func()
}

func newForwardPass(model *graph.Model, schema string, log *slog.Logger) (*forwardPass, error) {
	forward, err := model.Build(max(1, model.Batch))
	if err != nil {
		return nil, err
	}
	warn := func() {
		if mixesExamples(model) {
			log.Warn("the model mixes the examples of a batch, so each output depends on the examples " +
				"that are given with it, and on the zeros that pad a short batch")
		}
	}
	return &forwardPass{
		model:        model,
		inputs:       forward.Fields(),
		output:       forward.Output.Shape[1:],
		schema:       schema,
		warnOfMixing: sync.OnceFunc(warn),
	}, nil
}

func mixesExamples(model *graph.Model) bool {
	if model.Batch == 1 {
		return false
	}
	forward, err := model.Build(cmp.Or(model.Batch, 2))
	return err == nil && forward.MixesExamples()
}

// predictionModel returns the traced model's evaluation graph. It works at any batch
// size if two traces show how the graph depends on it, and otherwise only at the job's.
func (s *setup) predictionModel() *graph.Model {
	fixed := &graph.Model{
		Weights: s.traced.Layout(),
		Tables:  s.traced.TableList(),
		Steps:   graph.Flatten(s.traced.Evaluation, false),
		Batch:   s.BatchSize,
	}
	if _, err := fixed.Build(s.BatchSize); err != nil {
		return fixed // The caller reports this.
	}
	stepsAt := func(batch int) []graph.Step {
		other, err := s.trace(batch)
		if err != nil || !sameWeights(other.Layout(), fixed.Weights) {
			return nil
		}
		return graph.Flatten(other.Evaluation, false)
	}
	// A batch of 1 shows nothing, since it needs no broadcasting.
	batch := max(s.BatchSize, 2)
	steps, ok := graph.Generalize(stepsAt(batch), batch, stepsAt(batch+1), batch+1)
	if !ok || steps == nil {
		return fixed
	}
	// A graph may need several examples, as when a window slides along the batch.
	general := &graph.Model{Weights: fixed.Weights, Tables: fixed.Tables, Steps: steps}
	if _, err := general.Build(1); err != nil {
		return fixed
	}
	return general
}

// sameWeights reports whether two layouts differ in nothing but their order.
func sameWeights(a, b graph.Layout) bool {
	byName := func(x, y graph.Weight) int { return cmp.Compare(x.Name, y.Name) }
	return reflect.DeepEqual(slices.SortedFunc(slices.Values(a), byName), slices.SortedFunc(slices.Values(b), byName))
}
