package engine

import (
	"bytes"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cpu"
)

// pretrained writes a file for an MLP of 5, 8, 8, 8 and some outputs, whose four layers have
// those names. Every value of a layer is its number, counted from 1.
func pretrained(t *testing.T, outputs int, layers ...string) string {
	widths := []int{5, 8, 8, 8, outputs}
	file := weights.Contents{Tensors: map[string]weights.Tensor{}}
	add := func(name string, value int, shape ...int) {
		values := make([]float32, graph.Size(shape))
		for i := range values {
			values[i] = float32(value)
		}
		file.Tensors[name] = weights.Tensor{Weight: graph.Weight{Shape: shape}, Values: values}
	}
	for i, layer := range layers {
		add(layer+".weight", i+1, widths[i+1], widths[i])
		add(layer+".bias", i+1, widths[i+1])
	}
	path := filepath.Join(t.TempDir(), "pretrained")
	require.NoError(t, file.Write(path))
	return path
}

var ourLayers = []string{"layers.0", "layers.1", "layers.2", "layers.3"}

func unstartedJob(t *testing.T) Job {
	j := smallJob(t)
	j.Model = mlp("tanh", "", 8, 8, 8)
	j.Hooks = []Hook{StopAtStep(0)}
	return j
}

func TestASkippedHeadStartsFromTheSeedAndTheRestIsLoaded(t *testing.T) {
	fresh := train(t, unstartedJob(t)).Model.Weights()
	for _, c := range []struct {
		outputs int
		layers  []string
		skip    string
	}{
		{7, ourLayers, "layers.3.*"},
		{3, ourLayers, "layers.3.*"},
		{7, ourLayers, "*,!layers.0.*,!layers.1.*,!layers.2.*"},
		{7, []string{"fc1", "fc2", "fc3", "head"}, "head.*"},
		{3, []string{"fc1", "fc2", "fc3", "head"}, "layers.3.*"},
		{8, []string{"fc1", "fc2", "fc3", "head"}, "head.*"},
		{7, []string{"0.0", "2.branch.0", "10", "13"}, "13.*,layers.3.*"},
		{7, []string{"layers.0", "layers.2", "layers.4", "layers.6"}, "layers.6.*"},
	} {
		var log bytes.Buffer
		j := unstartedJob(t)
		j.Init = pretrained(t, c.outputs, c.layers...)
		j.InitSkip = strings.Split(c.skip, ",")
		j.Logger = slog.New(slog.NewTextHandler(&log, nil))
		got := train(t, j).Model.Weights()
		for i, layer := range ourLayers[:3] {
			require.EqualValues(t, i+1, got[layer+".weight"].Float32s()[7], c)
			require.EqualValues(t, i+1, got[layer+".bias"].Float32s()[7], c)
		}
		require.Equal(t, fresh["layers.3.weight"], got["layers.3.weight"], c)
		require.Equal(t, fresh["layers.3.bias"], got["layers.3.bias"], c)
		require.Contains(t, log.String(), `"loaded from the starting weights" count=6 names="layers.0.weight`)
		require.Contains(t, log.String(), `"skipped in the starting weights" count=2 names="`+c.layers[3]+".bias, ")
		require.Contains(t, log.String(), `"left fresh in the model" count=2 names="layers.3.weight, layers.3.bias"`)
	}
}

func TestWhatIsNotSkippedMustFit(t *testing.T) {
	theirs := []string{"fc1", "fc2", "fc3", "head"}
	for _, c := range []struct{ init, skip, want string }{
		{pretrained(t, 7, ourLayers...), "layers.3.bias", "layers.3.weight has shape [7 8], but the model needs [3 8]; add it to --init-skip"},
		{pretrained(t, 7, ourLayers...), "layers.0.*", "layers.3.bias has shape [7], but the model needs [3]"},
		{pretrained(t, 7, ourLayers[:2]...), "layers.3.*", "it has no tensor for the model's layers.2.bias"},
		{pretrained(t, 8, theirs...), "layers.3.*", `the model has no variable for its "head.weight"`},
		{pretrained(t, 7, theirs...), "fc.*", `no such tensor; the file's last is "head.weight", and the model's last is "layers.3.bias"`},
		{pretrained(t, 7, theirs...), "*", "nothing is left to load"},
		{pretrained(t, 7, "in", "left", "right", "head"), "head.*", "cannot tell whether"},
		{"", "layers.3.*", "--init-skip needs --init"},
	} {
		j := unstartedJob(t)
		j.Init = c.init
		j.InitSkip = []string{c.skip}
		_, err := Train(t.Context(), j)
		require.ErrorContains(t, err, c.want)
	}
}

// A planKeeper is a device that keeps the last plan that it loaded.
type planKeeper struct {
	kernels.Device
	plan *plan.Plan
}

func (k *planKeeper) Load(p *plan.Plan) (plan.Program, error) {
	k.plan = p
	return k.Device.Load(p)
}

func TestFrozenLayersCostNoBackwardPassAndTheirBatchNormStaysFixed(t *testing.T) {
	j := smallJob(t)
	j.Model = func(net *nn.Net, x, y *gorgonia.Node) (*gorgonia.Node, *gorgonia.Node, error) {
		x = nn.Sequence(net.Dense(8), net.BatchNorm(), net.ReLU, net.Dense(8), net.ReLU, net.Dense(3))(x)
		return x, net.CrossEntropy(x, y), nil
	}
	device := &planKeeper{Device: cpu.Open(1)}
	j.Device = device
	products := func() (count int) {
		for _, stage := range device.plan.Stages {
			for _, op := range stage {
				if _, ok := op.(plan.MatMul); ok {
					count++
				}
			}
		}
		return count
	}
	j.Save = filepath.Join(t.TempDir(), "pretrained")
	before := train(t, j).Model.Weights()
	require.Equal(t, 3+3+2, products(), "forward, by the weights, and by the inputs of all layers but the first")

	j.Init, j.Save = j.Save, ""
	j.InitSkip = []string{"layers.3.*"}
	j.Freeze = []string{"*", "!layers.3.*"}
	after := train(t, j).Model.Weights()
	require.Equal(t, 3+1, products(), "forward, and by the head's weights")
	require.Contains(t, after, "layers.1.running_var")
	for name := range before {
		require.Equal(t, strings.HasPrefix(name, "layers.3."), !before[name].Eq(after[name]), name)
	}
}
