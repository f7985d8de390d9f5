package engine

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/kernels"
)

func modelWithNames(name func(net *nn.Net, name string) nn.Layer) Model {
	return func(net *nn.Net, x, y *gorgonia.Node) (*gorgonia.Node, *gorgonia.Node, error) {
		hidden := nn.Sequence(name(net, "x"), net.Dense(4), name(net, "sums"), net.ReLU, name(net, "hidden"))(x)
		name(net, "mean")(gorgonia.Must(gorgonia.Mean(hidden)))
		logits := nn.Sequence(net.BatchNorm(), net.Dense(3))(hidden)
		return logits, name(net, "loss")(net.CrossEntropy(logits, y)), nil
	}
}

func TestAHookReadsVariablesAndNamedValues(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		for _, replicas := range []int{1, 2} {
			j := smallJob(t)
			j.Device, j.Steps, j.Replicas = device, 3, replicas
			j.Freeze = []string{"layers.0.*"}
			j.Model = modelWithNames(func(*nn.Net, string) nn.Layer { return nn.Sequence() })
			unnamed := train(t, j)

			checks := 0
			j.Model = modelWithNames((*nn.Net).Named)
			j.Hooks = []Hook{{AfterStep: func(r *Run, _ Step) error {
				checks++
				checkValues(t, r)
				return nil
			}}}
			named := train(t, j)
			require.Equal(t, 3, checks)
			require.Equal(t, unnamed.Model.Weights(), named.Model.Weights())
			require.Equal(t, unnamed.Model.Metadata(), named.Model.Metadata())
		}
	})
}

func checkValues(t *testing.T, r *Run) {
	model, err := r.Model()
	require.NoError(t, err)
	variables := model.Weights()
	require.Len(t, variables, 8)
	for name, want := range variables {
		got, err := r.Variable(name)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}

	value := func(name string, shape ...int) []float32 {
		got, err := r.Value(name)
		require.NoError(t, err)
		require.True(t, slices.Equal(shape, got.Shape()), name)
		return got.Float32s()
	}
	// The first layer is frozen, so its weights are still those of the batch. Its bias is zero.
	x, weight := value("x", 9, 5), variables["layers.0.weight"].Float32s()
	sums, hidden := make([]float32, 9*4), make([]float32, 9*4)
	var mean float32
	for i := range sums {
		for k := range 5 {
			sums[i] += x[i/4*5+k] * weight[i%4*5+k]
		}
		hidden[i] = max(0, sums[i])
		mean += hidden[i] / (9 * 4)
	}
	require.Negative(t, slices.Min(sums))
	requireClose(t, sums, value("sums", 9, 4), 1e-6, "sums")
	requireClose(t, hidden, value("hidden", 9, 4), 1e-6, "hidden")
	requireClose(t, []float32{mean}, value("mean"), 1e-6, "mean")
	require.Equal(t, []float32{r.Loss()}, value("loss"))

	_, err = r.Value("hiden")
	require.ErrorContains(t, err, `it has named ["x" "sums" "hidden" "mean" "loss"]`)
	_, err = r.Variable("hidden")
	require.ErrorContains(t, err, `no variable "hidden"`)
}

func TestMistakesWithNamedValuesAreRefused(t *testing.T) {
	j := smallJob(t)
	j.Model = modelWithNames(func(net *nn.Net, _ string) nn.Layer { return net.Named("same") })
	_, err := Train(t.Context(), j)
	require.ErrorContains(t, err, `two values are named "same"`)

	j.Model = modelWithNames((*nn.Net).Named)
	j.Hooks = []Hook{{Begin: func(r *Run) error {
		_, err := r.Value("hidden")
		return err
	}}}
	_, err = Train(t.Context(), j)
	require.ErrorIs(t, err, errNoStep)
}
