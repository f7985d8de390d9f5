package dist_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/dist"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

// Nodes are usually processes, but goroutines do too. Here a hook on worker 1 stops
// the job, and a hook for the chief alone reports on it.
func Example() {
	points := tensor.New(tensor.WithShape(4, 2), tensor.WithBacking([]float32{0, 0, 0, 1, 1, 0, 1, 1}))
	xor, err := datasets.FromLabels(points, []int{0, 1, 1, 0}, 2)
	if err != nil {
		log.Fatal(err)
	}
	job := engine.Job{
		Model: func(net *nn.Net, x, y *gorgonia.Node) (logits, loss *gorgonia.Node, err error) {
			logits = nn.Sequence(net.Dense(8), net.Tanh, net.Dense(2))(x)
			return logits, net.CrossEntropy(logits, y), nil
		},
		Data: datasets.Data{Train: xor, Test: xor}, Optimizer: optim.Optimizer{LearningRate: 0.3}, BatchSize: 4, Steps: 1e9,
		Hooks: []engine.Hook{{ChiefOnly: true, End: func(_ *engine.Run, result *engine.Result) error {
			fmt.Println("accuracy", result.Test.Accuracy)
			return nil
		}}},
	}
	stopper := job
	stopper.Hooks = append(stopper.Hooks, engine.Hook{AfterStep: func(run *engine.Run, step engine.Step) error {
		if run.Loss() < 0.01 {
			run.RequestStop()
		}
		return nil
	}})

	node := func(role dist.Role, index int) dist.Node {
		cluster := dist.Cluster{PS: []string{"localhost:9333"}}
		return dist.Node{Cluster: cluster, Role: role, Index: index, Timeout: time.Minute, StopGrace: 30 * time.Second}
	}
	ctx, errs := context.Background(), make(chan error)
	go func() { errs <- dist.Serve(ctx, node(dist.PS, 0), nil) }()
	for index, job := range []engine.Job{job, stopper} {
		go func() {
			_, err := dist.Train(ctx, node(dist.Worker, index), job)
			errs <- err
		}()
	}
	for range 3 {
		if err := <-errs; err != nil {
			log.Fatal(err)
		}
	}
	// Output: accuracy 1
}
