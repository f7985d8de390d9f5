package assess

import (
	"context"
	"fmt"
	"slices"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/schema"
)

// Describe makes up a description for data that has classes, but came with none. Its
// classes are numbered. Examples count as pictures only if they have one float32 input.
func Describe(ctx context.Context, model *engine.Trained, data datasets.Source) (*schema.Schema, error) {
	named, isNamed := data.(datasets.BatchSource)
	if !isNamed {
		return schema.Default(data.Shape().Input, graph.Size(data.Shape().Target)), nil
	}
	firstExample, err := predict(ctx, model, data, 0, 1)
	if err != nil {
		return nil, err
	}
	var shape []int
	inputs, _ := named.Fields()
	if len(inputs) == 1 && inputs[0].Type == datasets.Float32 {
		shape = inputs[0].Shape
	}
	return schema.Default(shape, len(firstExample[0].outputs)), nil
}

// readPixels returns the one input of an example that is a picture.
func readPixels(data datasets.Source, example int) ([]float32, error) {
	if named, ok := data.(datasets.BatchSource); ok {
		inputs, _ := named.Fields()
		batch, err := readBatch(named, example, 1)
		return batch.Float32[inputs[0].Name], err
	}
	input := make([]float32, graph.Size(data.Shape().Input))
	target := make([]float32, graph.Size(data.Shape().Target))
	err := data.Example(example, input, target)
	return input, err
}

// Description returns how to read examples for a trained model, and what its outputs mean.
func Description(model *engine.Trained) (*schema.Schema, error) {
	described, err := schema.Read(model.Metadata())
	if err != nil {
		return nil, err
	}
	return described, checkOneGuess(model)
}

// checkOneGuess refuses a model that has several guesses for each example, as one for a
// sequence does. All its outputs together would otherwise be taken for the classes.
func checkOneGuess(model *engine.Trained) error {
	stored, err := graph.DecodeModel(model.Metadata()[schema.ModelKey])
	if err != nil {
		return err
	}
	forward, err := stored.Build(max(1, stored.Batch))
	if err != nil {
		return err
	}
	shape := forward.Output.Shape[1:]
	// Axes of size 1, such as a convolution leaves, do no harm.
	if len(shape) > 1 && slices.Max(shape) != graph.Size(shape) {
		return fmt.Errorf("the model's output for an example has shape %v, and not one value for each class: "+
			"use it from Go, or export it", shape)
	}
	return nil
}
