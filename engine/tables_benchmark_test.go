package engine

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

// BenchmarkClickStep is a step of the click model. An id's chance is about one over its rank.
func BenchmarkClickStep(b *testing.B) {
	const examples, columns, idsInColumn = 200_000, 26, 400_000
	const rows = columns * idsInColumn
	random := rand.New(rand.NewPCG(1, 2))
	ids, labels := make([]int32, examples*columns), make([]int32, examples)
	for i := range ids {
		rank := int(math.Pow(idsInColumn, random.Float64())) - 1
		ids[i] = int32((i%columns*idsInColumn + rank) * 7_368_787 % rows)
		labels[i/columns] = ids[i] % 2
	}
	source, err := datasets.FromNamedTensors(map[string]*tensor.Dense{"ids": intsOf(ids, examples, columns)}, intsOf(labels, examples))
	require.NoError(b, err)
	_, err = Train(b.Context(), Job{
		Model: func(net *nn.Net, ids, y *G.Node) (*G.Node, *G.Node, error) {
			logits := nn.Sequence(net.Table(rows, 16, 0.01), net.Flatten, net.Dense(64), net.ReLU, net.Dense(2))(ids)
			return logits, net.CrossEntropy(logits, y), nil
		},
		Data:      datasets.Data{Train: source},
		Optimizer: optim.Optimizer{Rule: optim.Adagrad, LearningRate: 0.02},
		BatchSize: 1024,
		Steps:     int64(b.N),
		Logger:    quiet,
		Hooks: []Hook{{Begin: func(*Run) error {
			b.ResetTimer()
			return nil
		}}},
	})
	require.NoError(b, err)
}
