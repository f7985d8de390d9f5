//go:build !gpu

package engine

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	G "gorgonia.org/gorgonia"

	"github.com/trainer/trainer/engine/internal/feed"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
)

var python = flag.String("python", "", "a Python with pytorch, safetensors and onnxruntime")

func lenet5(net *nn.Net, x, y *G.Node) (*G.Node, *G.Node, error) {
	x = nn.Sequence(
		net.Conv2D(6, 5, 1, 2), net.ReLU, net.MaxPool2D(2, 2), net.Conv2D(16, 5, 1, 0), net.ReLU, net.MaxPool2D(2, 2),
		net.Flatten, net.Dense(120), net.ReLU, net.Dropout(0.1), net.Dense(84), net.ReLU, net.Dense(10))(x)
	return x, net.CrossEntropy(x, y), nil
}

func TestOnnxruntimeAndPyTorchReproduceOurOutputs(t *testing.T) {
	if *python == "" {
		t.Skip("needs -python")
	}
	dir := t.TempDir()
	// export trains at one batch size, and predicts at others.
	export := func(name string, j Job, batches ...int) {
		path := filepath.Join(dir, name)
		j.Save = path + ".safetensors"
		train(t, j)
		model, err := Load(j.Save, nil)
		require.NoError(t, err)
		require.NoError(t, model.ExportONNX(path+".onnx"))
		if model.model.Batch != 0 {
			require.Contains(t, name, "graph")
			batches = []int{j.BatchSize}
		}
		rows := []int32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}[:slices.Max(batches)]
		shape := append([]int{len(rows)}, j.Data.Train.Shape().Input...)
		inputs := make([]float32, graph.Size(shape))
		data, err := feed.Of(j.Data.Train)
		require.NoError(t, err)
		require.NoError(t, data.Fill(rows, feed.Batch{inputs, make([]float32, 10*len(rows))}))
		outputs, err := model.Predict(t.Context(), tensorOf(inputs, shape...))
		require.NoError(t, err)
		description, err := json.Marshal(exported{
			Inputs:  map[string]exportedInput{"input": {Shape: shape, Floats: inputs}},
			Outputs: outputs.Float32s(),
			Batches: batches,
		})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path+".json", description, 0o666))
	}
	j := referenceJob(t)
	j.Steps, j.Optimizer = 100, optim.Optimizer{Rule: optim.Adam, LearningRate: 0.003}
	for name, model := range map[string]Model{"mlp": j.Model, "lenet5": lenet5, "conv_pool": layered["conv_pool"], "norm_residual": layered["norm_residual"]} {
		j.Model = model
		export(name, j, 1, 13)
	}
	for seed := range uint64(150) {
		j := smallJob(t)
		j.Steps, j.Model = 1, func(_ *nn.Net, x, _ *G.Node) (*G.Node, *G.Node, error) {
			_, output, loss := draw(seed, x, unnudged)
			return output, loss, nil
		}
		export(fmt.Sprint("graph", seed), j, 16)
	}
	for _, c := range opCases(t) {
		c.export(t, dir)
	}
	exportTwoInputs(t, filepath.Join(dir, "two_inputs"))
	exportTable(t, filepath.Join(dir, "table"))
	output, err := exec.Command(*python, "-B", "../scripts/peers/check_export.py", dir).CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Regexp(t, `"onnxruntime": .*"PyTorch": `, string(output))
	t.Logf("largest differences: %s", output)
}

func exportTable(t *testing.T, path string) {
	j := tableJob(t)
	j.Save = path + ".safetensors"
	j.Checkpoints.Dir = t.TempDir()
	train(t, j)
	model, err := Load(j.Checkpoints.Dir, nil)
	require.NoError(t, err)
	require.NoError(t, model.ExportONNX(path+".onnx"))
	ids, _ := idData(t, 50, 70_000, 3)
	outputs, err := model.Predict(t.Context(), ids)
	require.NoError(t, err)
	description, err := json.Marshal(exported{
		Inputs:  map[string]exportedInput{"ids": {Shape: ids.Shape(), Ints: ids.Int32s()}},
		Outputs: outputs.Float32s(),
		Batches: []int{1, 50},
	})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path+".json", description, 0o666))
}

func exportTwoInputs(t *testing.T, path string) {
	golden := readTwoInputs(t)
	j := golden.job(t)
	j.Save = path + ".safetensors"
	train(t, j)
	model, err := Load(j.Save, nil)
	require.NoError(t, err)
	require.NoError(t, model.ExportONNX(path+".onnx"))
	outputs, err := model.PredictNamed(t.Context(), golden.Inputs)
	require.NoError(t, err)
	ids, numbers := golden.Inputs["ids"], golden.Inputs["numbers"]
	description, err := json.Marshal(exported{
		Inputs: map[string]exportedInput{
			"ids":     {Shape: ids.Shape(), Ints: ids.Int32s()},
			"numbers": {Shape: numbers.Shape(), Floats: numbers.Float32s()},
		},
		Outputs: outputs.Float32s(),
		Batches: []int{1, 5, ids.Shape()[0]},
	})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path+".json", description, 0o666))
}
