package assess

import (
	"context"
	"fmt"
	"slices"

	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/dense"
	"github.com/trainer/trainer/internal/support/floats"
)

// This file runs a model on either kind of source.

// batchSize is about how many rows of outputs are asked of the model at once.
const batchSize = 128

// A row is a model's outputs for one example, or for one of its integer labels.
type row struct {
	example int
	outputs []float32
	// Either the target is set, with a value for each output, or the label is.
	target []float32
	label  int
}

// forEachRow calls use for every example, in order. It refuses outputs that are not finite.
func forEachRow(ctx context.Context, model *engine.Trained, data datasets.Source, use func(row)) error {
	examplesAtOnce := max(1, batchSize/rowsPerExample(data))
	for first := 0; first < data.Len(); first += examplesAtOnce {
		rows, err := predict(ctx, model, data, first, min(examplesAtOnce, data.Len()-first))
		if err != nil {
			return err
		}
		for _, r := range rows {
			if !floats.Finite(r.outputs...) {
				return fmt.Errorf("the model's output for example %d is not finite", r.example+1)
			}
			use(r)
		}
	}
	return nil
}

func rowsPerExample(data datasets.Source) int {
	if hasIntegerLabels(data) {
		return graph.Size(data.Shape().Target)
	}
	return 1
}

// predict runs the model on count consecutive examples.
func predict(ctx context.Context, model *engine.Trained, data datasets.Source, first, count int) ([]row, error) {
	named, isNamed := data.(datasets.BatchSource)
	if !isNamed {
		return predictPlain(ctx, model, data, first, count)
	}
	batch, err := readBatch(named, first, count)
	if err != nil {
		return nil, err
	}
	inputs, target := named.Fields()
	tensors := map[string]*tensor.Dense{}
	for _, input := range inputs {
		tensors[input.Name] = tensorOf(batch, input, count)
	}
	outputs, err := model.PredictNamed(ctx, tensors)
	if err != nil {
		return nil, err
	}
	if target.Type == datasets.Int32 {
		return withLabels(outputs, batch.Int32[target.Name], target, first)
	}
	return withTargets(outputs, batch.Float32[target.Name], first)
}

// predictPlain is predict for data that has one input.
func predictPlain(ctx context.Context, model *engine.Trained, data datasets.Source, first, count int) ([]row, error) {
	width := graph.Size(data.Shape().Input)
	targetWidth := graph.Size(data.Shape().Target)
	inputs := make([]float32, count*width)
	targets := make([]float32, count*targetWidth)
	for i := range count {
		if err := data.Example(first+i, inputs[i*width:][:width], targets[i*targetWidth:][:targetWidth]); err != nil {
			return nil, err
		}
	}
	outputs, err := model.Predict(ctx, tensor.New(tensor.WithShape(count, width), tensor.WithBacking(inputs)))
	if err != nil {
		return nil, err
	}
	return withTargets(outputs, targets, first)
}

func withTargets(outputs *tensor.Dense, targets []float32, first int) ([]row, error) {
	values, _ := dense.Float32s(outputs)
	count := outputs.Shape()[0]
	width := len(values) / count
	if len(values) != len(targets) {
		return nil, fmt.Errorf("the model has %d outputs, but the data needs %d", width, len(targets)/count)
	}
	rows := make([]row, count)
	for i := range rows {
		rows[i] = row{example: first + i, outputs: values[i*width:][:width], target: targets[i*width:][:width]}
	}
	return rows, nil
}

// withLabels takes the number of classes from the last axis of the outputs, since data
// with integer labels does not say.
func withLabels(outputs *tensor.Dense, labels []int32, target datasets.Field, first int) ([]row, error) {
	values, _ := dense.Float32s(outputs)
	shape := outputs.Shape()
	classes := shape[len(shape)-1]
	if len(shape) < 2 || len(values) != len(labels)*classes {
		return nil, fmt.Errorf("outputs of shape %v do not suit labels of shape %v", shape[1:], target.Shape)
	}
	var rows []row
	for i, label := range labels {
		if label == nn.Ignore {
			continue
		}
		example := first + i/graph.Size(target.Shape)
		if label < 0 || int(label) >= classes {
			return nil, fmt.Errorf("example %d has the label %d, but the model has classes 0 to %d", example, label, classes-1)
		}
		rows = append(rows, row{example: example, outputs: values[i*classes:][:classes], label: int(label)})
	}
	return rows, nil
}

// readBatch reads every field of count consecutive examples.
func readBatch(data datasets.BatchSource, first, count int) (datasets.Batch, error) {
	inputs, target := data.Fields()
	batch := datasets.Batch{Float32: map[string][]float32{}, Int32: map[string][]int32{}}
	for _, field := range slices.Concat(inputs, []datasets.Field{target}) {
		length := count * graph.Size(field.Shape)
		if field.Type == datasets.Int32 {
			batch.Int32[field.Name] = make([]int32, length)
		} else {
			batch.Float32[field.Name] = make([]float32, length)
		}
	}
	examples := make([]int32, count)
	for i := range examples {
		examples[i] = int32(first + i)
	}
	if err := data.Fill(examples, batch); err != nil {
		return datasets.Batch{}, fmt.Errorf("reading examples: %w", err)
	}
	return batch, nil
}

// tensorOf returns one field of a batch of count examples, with each example flattened.
func tensorOf(batch datasets.Batch, field datasets.Field, count int) *tensor.Dense {
	shape := tensor.WithShape(count, graph.Size(field.Shape))
	if field.Type == datasets.Int32 {
		return tensor.New(shape, tensor.WithBacking(batch.Int32[field.Name]))
	}
	return tensor.New(shape, tensor.WithBacking(batch.Float32[field.Name]))
}
