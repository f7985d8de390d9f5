package main

import (
	"testing"

	"github.com/stretchr/testify/require"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/datasets/mnist"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

// BenchmarkStep runs the reference job in three ways.
func BenchmarkStep(b *testing.B) {
	data, err := mnist.Load()
	require.NoError(b, err)
	train := func(m engine.Model) func(*testing.B) {
		return func(b *testing.B) {
			_, err := engine.Train(b.Context(), engine.Job{
				Model: m, Data: datasets.Data{Train: data.Train}, BatchSize: 128, Steps: int64(b.N), Optimizer: optim.Optimizer{LearningRate: 0.01},
				Hooks: []engine.Hook{{Begin: func(*engine.Run) error { b.ResetTimer(); return nil }}},
			})
			require.NoError(b, err)
		}
	}
	b.Run("stock", train(model))
	b.Run("layers", train(func(net *nn.Net, x, y *G.Node) (*G.Node, *G.Node, error) {
		x = nn.Sequence(net.Flatten, net.Dense(100), net.ReLU, net.Dense(10))(x)
		return x, net.CrossEntropy(x, y), nil
	}))
	b.Run("tape", func(b *testing.B) {
		m := newGraph(128)
		_, err := G.Grad(m.cost, m.learnables...)
		require.NoError(b, err)
		machine, solver := G.NewTapeMachine(m.x.Graph(), G.BindDualValues(m.learnables...)), G.NewVanillaSolver(G.WithLearnRate(0.01))
		x, y := tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(128, 784)), tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(128, 10))
		for example := 0; b.Loop(); machine.Reset() {
			y.Zero()
			for i := range 128 {
				example++
				require.NoError(b, data.Train.Example(example%60_000, x.Float32s()[784*i:][:784], y.Float32s()[10*i:][:10]))
			}
			require.NoError(b, G.Let(m.x, x))
			require.NoError(b, G.Let(m.y, y))
			require.NoError(b, machine.RunAll())
			require.NoError(b, solver.Step(G.NodesToValueGrads(m.learnables)))
		}
	})
}
