package engine_test

import (
	"context"
	"fmt"
	"log"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

func ExampleTrain() {
	points := tensor.New(tensor.WithShape(4, 2), tensor.WithBacking([]float32{0, 0, 0, 1, 1, 0, 1, 1}))
	xor, err := datasets.FromLabels(points, []int{0, 1, 1, 0}, 2)
	if err != nil {
		log.Fatal(err)
	}
	result, err := engine.Train(context.Background(), engine.Job{
		Model: func(net *nn.Net, x, y *gorgonia.Node) (logits, loss *gorgonia.Node, err error) {
			logits = nn.Sequence(net.Dense(8), net.Tanh, net.Dense(2))(x)
			return logits, net.CrossEntropy(logits, y), nil
		},
		Data:      datasets.Data{Train: xor},
		Optimizer: optim.Optimizer{Rule: optim.Adam, LearningRate: 0.05},
		BatchSize: 4,
		Steps:     200,
	})
	if err != nil {
		log.Fatal(err)
	}
	logits, err := result.Model.Predict(context.Background(), points)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(logits.Argmax(1))
	// Output: [0  1  1  0] <nil>
}
