// Command regression fits a function that a data source of its own computes, then
// saves the model, loads it again and predicts.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

// waves is n random points of sin(3a) x b.
type waves struct {
	n    int
	seed uint64
}

func (w waves) Len() int              { return w.n }
func (w waves) Shape() datasets.Shape { return datasets.Shape{Input: []int{2}, Target: []int{1}} }

func (w waves) Example(i int, input, target []float32) error {
	random := rand.New(rand.NewPCG(w.seed, uint64(i)))
	a, b := 2*random.Float64()-1, 2*random.Float64()-1
	input[0], input[1], target[0] = float32(a), float32(b), float32(math.Sin(3*a)*b)
	return nil
}

func model(net *nn.Net, x, y *gorgonia.Node) (output, loss *gorgonia.Node, err error) {
	output = nn.Sequence(net.Dense(32), net.Residual(net.LayerNorm(), net.Dense(64), net.GELU, net.Dense(32)), net.Dense(1))(x)
	return output, net.MeanSquaredError(output, y), nil
}

func run(ctx context.Context, path string) error {
	result, err := engine.Train(ctx, engine.Job{
		Model:     model,
		Data:      datasets.Data{Train: waves{10_000, 1}, Test: waves{1000, 2}},
		Optimizer: optim.Optimizer{Rule: optim.AdamW, LearningRate: 0.01, WeightDecay: 0.01, Schedule: optim.Cosine},
		BatchSize: 64,
		Epochs:    20,
		Save:      path,
	})
	if err != nil {
		return err
	}
	loaded, err := engine.Load(path, nil)
	if err != nil {
		return err
	}
	guess, err := loaded.Predict(ctx, tensor.New(tensor.WithShape(1, 2), tensor.WithBacking([]float32{0.5, 0.8})))
	if err != nil {
		return err
	}
	fmt.Printf("test error %.3f; sin(1.5) x 0.8 is about %.1f\n", result.Test.MeanSquaredError, guess.Float32s()[0])
	return nil
}

func main() {
	if err := run(context.Background(), "regression.safetensors"); err != nil {
		log.Fatal(err)
	}
}
