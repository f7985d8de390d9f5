package main

import (
	"context"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/datasets/files"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/inference"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

const factors = 32

// train fits a matrix factorization to a file of ratings.
func train(ctx context.Context, ratingsPath string) (*inference.Model, error) {
	// IDs gives every user and every film a row number, and leaves the timestamp out.
	data, err := files.Read(ctx, ratingsPath, files.Options{IDs: true, Task: "regress"})
	if err != nil {
		return nil, err
	}
	result, err := engine.Train(ctx, engine.Job{
		Model:     factorization(files.EmbeddingRows(data.Train)),
		Data:      data,
		BatchSize: 256,
		Epochs:    20,
		// The decay keeps the factors from learning the ratings by heart.
		Optimizer: optim.Optimizer{Rule: optim.Adagrad, LearningRate: 0.05, WeightDecay: 0.001},
	})
	if err != nil {
		return nil, err
	}
	return inference.New(result.Model)
}

// factorization predicts the user's bias, plus the film's, plus the dot product of their factors.
// It needs no overall mean, since the ratings in y are standardised.
func factorization(rows int) engine.Model {
	return func(net *nn.Net, _, y *gorgonia.Node) (output, loss *gorgonia.Node, err error) {
		ids := net.Input(files.CategoriesInput)        // [batch, 2]
		biases := net.Table(rows, 1, 0)(ids)           // [batch, 2, 1]
		vectors := net.Table(rows, factors, 0.02)(ids) // [batch, 2, factors]
		user := net.Slice(1, 0, 1)
		film := net.Slice(1, 1, 2)

		filmColumn, err := gorgonia.Transpose(film(vectors), 0, 2, 1)
		if err != nil {
			return nil, nil, err
		}
		dot := net.BatchMatMul(user(vectors), filmColumn)
		sum, err := gorgonia.ReduceAdd(gorgonia.Nodes{user(biases), film(biases), dot})
		if err != nil {
			return nil, nil, err
		}
		output = net.Flatten(sum)
		return output, net.MeanSquaredError(output, y), nil
	}
}
