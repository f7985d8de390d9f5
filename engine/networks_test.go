package engine

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/kernels"
)

const networkClasses = 5

// networks has the models of scripts/peers/golden_networks.py.
var networks = map[string]func(net *nn.Net) nn.Layer{
	"attention": func(net *nn.Net) nn.Layer {
		return nn.Sequence(
			net.Scope("embedding").Embedding(networkClasses, 6),
			net.Residual(net.Scope("open").MultiHeadAttention(2, nn.Unmasked)),
			net.Scope("norm").LayerNorm(),
			net.Scope("causal").WithoutBias().MultiHeadAttention(3, nn.Causal),
			net.Scope("head").Dense(networkClasses))
	},
	"lstm":   func(net *nn.Net) nn.Layer { return nn.Sequence(net.LSTM(4), net.Dense(networkClasses)) },
	"resnet": smallResNet,
	"gpt":    smallGPT,
}

func smallResNet(net *nn.Net) nn.Layer {
	conv := func(name string, filters, stride int) nn.Layer {
		pair := net.Scope(name).WithoutBias()
		return nn.Sequence(pair.Scope("0").Conv2D(filters, 3, stride, 1), pair.Scope("1").BatchNorm())
	}
	branch := nn.Sequence(conv("3.branch.0", 7, 2), net.ReLU, conv("3.branch.2", 7, 1))
	shortcut := nn.Sequence(net.AveragePool2D(1, 2), net.Pad(1, 0, 3))
	return nn.Sequence(
		conv("0", 4, 1), net.ReLU,
		net.Residual(conv("2.branch.0", 4, 1), net.ReLU, conv("2.branch.2", 4, 1)), net.ReLU,
		func(x *gorgonia.Node) *gorgonia.Node { return net.Add(branch(x), shortcut(x)) }, net.ReLU,
		net.GlobalAveragePool2D, net.Scope("6").Dense(networkClasses))
}

func smallGPT(net *nn.Net) nn.Layer {
	const length, width, depth = 19, 8, 2
	net = net.WithoutBias()
	return func(x *gorgonia.Node) *gorgonia.Node {
		table := net.Parameter("symbols", networkClasses, width)
		x = net.Add(net.Lookup(x, table), net.Parameter("places", length, width))
		for i := range depth {
			in := net.Scope(fmt.Sprint("body.", i)).Scope
			x = net.Residual(in("qkv.0").LayerNorm(), in("qkv.1").Dense(3*width), net.Attention(2, nn.Causal), in("mix").Dense(width))(x)
			x = net.Residual(in("feed.0").LayerNorm(), in("feed.1").Dense(4*width), net.GELU, in("feed.3").Dense(width))(x)
		}
		return net.Linear(net.Scope("body.2").LayerNorm()(x), table)
	}
}

// A goldenNetwork is one of networks, with PyTorch's results for it.
type goldenNetwork struct {
	file   *weights.File
	inputs map[string]*tensor.Dense
	job    Job // It trains on the file's one batch, from its starting variables.
}

func readNetwork(t *testing.T, name string) goldenNetwork {
	file, err := weights.Read("testdata/networks/" + name + ".safetensors")
	require.NoError(t, err)
	integers := func(name string) *tensor.Dense {
		values, shape := tensorIn[int32](t, file, name)
		return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))
	}
	x := integers("x")
	if x.Dims() > 2 {
		values, shape := tensorIn[float32](t, file, "x")
		x = tensorOf(values, shape...)
	}
	inputs := map[string]*tensor.Dense{"x": x}
	data, err := datasets.FromNamedTensors(inputs, integers("y"))
	require.NoError(t, err)

	start := weights.Contents{Tensors: map[string]weights.Tensor{}}
	for _, full := range file.Names() {
		if name, ok := strings.CutPrefix(full, "init."); ok {
			values, shape := tensorIn[float32](t, file, full)
			start.Tensors[name] = weights.Tensor{Weight: graph.Weight{Shape: shape}, Values: values}
		}
	}
	job := Job{
		Model: func(net *nn.Net, x, y *gorgonia.Node) (logits, loss *gorgonia.Node, err error) {
			logits = networks[name](net)(x)
			return logits, net.CrossEntropy(logits, y), nil
		},
		Data:      datasets.Data{Train: data, Test: data},
		Optimizer: optim.Optimizer{LearningRate: 0.05, Momentum: 0.9, WeightDecay: 0.01},
		BatchSize: data.Len(),
		Steps:     5,
		Init:      filepath.Join(t.TempDir(), "init"),
		Save:      filepath.Join(t.TempDir(), "saved"),
		Logger:    quiet,
	}
	require.NoError(t, start.Write(job.Init))
	return goldenNetwork{file: file, inputs: inputs, job: job}
}

func (g goldenNetwork) check(t *testing.T, device kernels.Device) {
	checked := map[string]bool{"x": true, "y": true}
	expect := func(name string, got []float32, tolerance float64) {
		t.Helper()
		want, _ := tensorIn[float32](t, g.file, name)
		requireClose(t, want, got, tolerance, name)
		checked[name] = true
	}
	expectOutputs := func(name, path string) {
		model, err := Load(path, device)
		require.NoError(t, err)
		require.Zero(t, model.model.Batch, "the model must take any batch size")
		outputs, err := model.PredictNamed(t.Context(), g.inputs)
		require.NoError(t, err)
		expect(name, outputs.Float32s(), 2e-5)
		require.NoError(t, model.Close())
	}
	j := g.job
	j.Device = device
	j.Hooks = []Hook{StopAtStep(0)}
	untrained := train(t, j)
	expectOutputs("outputs", j.Save)

	var losses []float32
	j.Hooks = []Hook{{AfterStep: func(r *Run, s Step) error {
		losses = append(losses, r.Loss())
		if s.Global > 1 {
			return nil
		}
		flat, err := r.setup.executor.Gradient()
		for name, grad := range weights.Describe(r.setup.forward.model, "", flat).Tensors {
			if !strings.Contains(name, "running_") {
				expect("grad."+name, grad.FileValues(), 1e-6)
			}
		}
		return err
	}}}
	trained := train(t, j)
	expect("losses", losses, 1e-6)
	expectOutputs("outputs_after5", j.Save)
	for name, variable := range trained.Model.Weights() {
		_, shape := tensorIn[float32](t, g.file, "after5."+name)
		require.Equal(t, shape, []int(variable.Shape()), name)
		expect("after5."+name, variable.Float32s(), 5e-6)
		checked["init."+name] = true
	}
	require.Len(t, checked, g.file.Len())

	// Without batch norm the two modes agree, so a score must ignore the labels that the loss does.
	if !checked["after5.0.1.running_mean"] {
		require.InDelta(t, losses[0], untrained.FullTest.Loss, 1e-6)
	}
}

func TestNetworksMatchPyTorch(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		for name := range networks {
			t.Run(name, func(t *testing.T) { readNetwork(t, name).check(t, device) })
		}
	})
}

func TestALayerThatDoesNotFitIsNamedWithBothShapes(t *testing.T) {
	type node = *gorgonia.Node
	twice := func(layer, between nn.Layer) nn.Layer { return nn.Sequence(layer, between, layer) }
	// The input of each is [4 3 7 9].
	sequences := func(net *nn.Net) nn.Layer {
		return func(x node) node { return net.Lookup(net.Input("ids"), net.Parameter("table", 5, 6)) }
	}
	for message, layers := range map[string]func(net *nn.Net) nn.Layer{
		"stem: conv of shapes [[4 2 7 9] [2 3 1 1] [2]]": func(net *nn.Net) nn.Layer {
			return twice(net.Scope("stem").Conv2D(2, 1, 1, 0), net.ReLU)
		},
		"layers.0: conv of shapes [[4 3 7 9] [2 3 8 8] [2]]: a window of size [8 8] does not fit": func(net *nn.Net) nn.Layer {
			return net.Conv2D(2, 8, 1, 0)
		},
		"a.b has a weight of shape [2 6], but got an input of shape [4 7 2]": func(net *nn.Net) nn.Layer {
			return nn.Sequence(sequences(net), twice(net.Scope("a").Scope("b").Dense(2), net.ReLU))
		},
		"layers.0 has a weight of shape [12 6], but got an input of shape [4 7 3]": func(net *nn.Net) nn.Layer {
			return nn.Sequence(sequences(net), twice(net.LSTM(3), net.ReLU))
		},
		"norm is applied to sizes 3 and 4: make a layer for each, since a weight of shape [3] does not fit shape [4 4 7 9]": func(net *nn.Net) nn.Layer {
			return twice(net.Scope("norm").BatchNorm(), net.Pad(1, 1, 0))
		},
		"layers.0 cannot share the width of shape [4 7 6] among 4 heads": func(net *nn.Net) nn.Layer {
			return nn.Sequence(sequences(net), net.MultiHeadAttention(4, nn.Causal))
		},
		"attention of shapes [[4 7 6]]": func(net *nn.Net) nn.Layer {
			return nn.Sequence(sequences(net), net.Attention(0, nn.Causal))
		},
		"layers.0 needs an input with 3 dimensions, [batch length width], but got shape [4 3 7 9]": func(net *nn.Net) nn.Layer {
			return net.LSTM(3)
		},
		"layers.0.weight_ih_l0: shape [6 0] has a size below 1": func(net *nn.Net) nn.Layer {
			return nn.Sequence(sequences(net), net.LSTM(0))
		},
		"Linear with table needs [batch ... inputs] and [outputs inputs], but got [4 3 7 9] and [5 6]": func(net *nn.Net) nn.Layer {
			return func(x node) node { return net.Linear(x, net.Parameter("table", 5, 6)) }
		},
		"but got [4 3 7 9] and [1 9]": func(net *nn.Net) nn.Layer {
			return func(x node) node { return net.Add(x, net.Parameter("places", 1, 9)) }
		},
		`two layers are called "a"`: func(net *nn.Net) nn.Layer {
			return nn.Sequence(net.Scope("a").BatchNorm(), net.Scope("a").BatchNorm())
		},
		`two variables are called "a.weight"`: func(net *nn.Net) nn.Layer {
			net.Scope("a").Parameter("weight", 3)
			return net.Scope("a").BatchNorm()
		},
		"checkpoints reserve that name": func(net *nn.Net) nn.Layer { return net.Scope("optimizer").BatchNorm() },
	} {
		j := readNetwork(t, "resnet").job
		data, err := datasets.FromNamedTensors(map[string]*tensor.Dense{
			"a":   tensor.New(tensor.WithShape(4, 3, 7, 9), tensor.Of(tensor.Float32)),
			"ids": tensor.New(tensor.WithShape(4, 7), tensor.Of(tensor.Int32)),
		}, tensor.New(tensor.WithShape(4), tensor.Of(tensor.Int32)))
		require.NoError(t, err)
		j.Data = datasets.Data{Train: data}
		j.Model = func(net *nn.Net, x, _ node) (node, node, error) { return layers(net)(x), nil, nil }
		_, err = Train(t.Context(), j)
		require.ErrorContains(t, err, message)
	}
}

func TestWeightsStartAsTheirInitSays(t *testing.T) {
	j := smallJob(t)
	j.Hooks = []Hook{StopAtStep(0)}
	j.Model = func(net *nn.Net, x, y *gorgonia.Node) (logits, loss *gorgonia.Node, err error) {
		logits = nn.Sequence(
			net.WithInit(nn.Normal(3)).Dense(800),
			net.WithInit(nn.KaimingNormal).WithoutBias().Dense(10),
			net.Dense(3))(x)
		return logits, net.CrossEntropy(logits, y), nil
	}
	start := train(t, j).Model.Weights()
	require.Len(t, start, 5)
	require.NotContains(t, start, "layers.1.bias")
	for name, variance := range map[string]float64{"layers.0.weight": 9, "layers.1.weight": 2.0 / 800} {
		squares := 0.0
		for _, value := range start[name].Float32s() {
			squares += float64(value * value)
		}
		require.InEpsilon(t, variance, squares/float64(start[name].Size()), 0.1, name)
	}
}

func TestOnlyALabelMayBeIgnored(t *testing.T) {
	j := readNetwork(t, "attention").job
	j.Optimizer.WeightDecay = 0
	filled := func(value int32) *tensor.Dense {
		return tensor.New(tensor.WithShape(4, 2), tensor.WithBacking([]int32{value, value, value, value, value, value, value, value}))
	}
	sourceOf := func(id, label int32) datasets.Source {
		data, err := datasets.FromNamedTensors(map[string]*tensor.Dense{"x": filled(id)}, filled(label))
		require.NoError(t, err)
		return data
	}
	j.Data = datasets.Data{Train: sourceOf(1, nn.Ignore)}
	result := train(t, j)
	require.Zero(t, result.Loss)
	_, err := result.Model.Evaluate(t.Context(), j.Data.Train)
	require.ErrorContains(t, err, "every label is ignored")

	for message, data := range map[string]datasets.Source{`-100 in "x"`: sourceOf(nn.Ignore, 1), `-1 in "target"`: sourceOf(1, -1)} {
		j.Data.Train = data
		_, err := Train(t.Context(), j)
		require.ErrorContains(t, err, message)
	}
}
