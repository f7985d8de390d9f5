package nn_test

import (
	"context"
	"fmt"
	"log"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/datasets/mnist"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

// One block is applied twice, so its weights are shared.
func Example() {
	model := func(net *nn.Net, x, y *gorgonia.Node) (logits, loss *gorgonia.Node, err error) {
		stem := nn.Sequence(net.Conv2D(4, 3, 2, 1), net.ReLU)
		block := net.Residual(net.Conv2D(4, 3, 1, 1), net.GELU)
		logits = nn.Sequence(stem, block, block, net.AveragePool2D(2, 2), net.Flatten, net.Dense(10))(x)
		return logits, net.CrossEntropy(logits, y), nil
	}
	data, err := mnist.Load()
	if err != nil {
		log.Fatal(err)
	}
	data.Test = nil
	result, err := engine.Train(context.Background(), engine.Job{
		Model: model, Data: data, Optimizer: optim.Optimizer{LearningRate: 0.1}, BatchSize: 32, Steps: 10,
	})
	if err != nil {
		log.Fatal(err)
	}
	weights := result.Model.Weights()
	fmt.Println(len(weights), weights["layers.1.weight"].Shape(), weights["layers.2.weight"].Shape())
	// Output: 6 (4, 4, 3, 3) (10, 196)
}
