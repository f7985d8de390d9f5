package assess

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

func TestAnIgnoredLabelGetsNoGuess(t *testing.T) {
	sequences := func(values ...int32) *tensor.Dense {
		return tensor.New(tensor.WithShape(2, 2), tensor.WithBacking(values))
	}
	data, err := datasets.FromNamedTensors(map[string]*tensor.Dense{"ids": sequences(0, 1, 2, 0)}, sequences(2, nn.Ignore, 0, 1))
	require.NoError(t, err)
	result, err := engine.Train(t.Context(), engine.Job{
		Model: func(net *nn.Net, x, y *gorgonia.Node) (logits, loss *gorgonia.Node, err error) {
			logits = net.Embedding(3, 3)(x)
			return logits, net.CrossEntropy(logits, y), nil
		},
		Data:      datasets.Data{Train: data},
		Optimizer: optim.Optimizer{LearningRate: 0.1},
		BatchSize: 2,
		Steps:     1,
		Logger:    slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	var examplesAndLabels [][2]int
	require.NoError(t, Classify(t.Context(), result.Model, data, func(g Guess) {
		examplesAndLabels = append(examplesAndLabels, [2]int{g.Example, g.Label})
	}))
	require.Equal(t, [][2]int{{0, 2}, {1, 0}, {1, 1}}, examplesAndLabels)
}
