//go:build unix

package e2e

import (
	"fmt"
	"math"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/datasets/mnist"
	"github.com/trainer/trainer/dist/session"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/support/testprocess"
)

func TestHelloWorld(t *testing.T) {
	t.Parallel()
	require.Equal(t, "Hello world!\n", output(t, 0, "hello"), "from its own server")

	server := start(t, command(t, "trainer serve --cuda -1"))
	require.Regexp(t, `^grpc://localhost:\d+$`, server.line)
	require.Equal(t, "Hello world!\n", output(t, 0, "hello "+server.line), "from the command's")
	require.Equal(t, 128+int(syscall.SIGTERM), server.end(syscall.SIGTERM))

	library, err := session.NewServer(session.ServerConfig{})
	require.NoError(t, err)
	defer library.Stop()
	require.Equal(t, "Hello world!\n", output(t, 0, "hello "+library.Target()), "from this process's")
}

func TestPlacement(t *testing.T) {
	t.Parallel()
	const want = `a: (Const): /job:ps/replica:0/task:0/device:CPU:0
const: (Const): /job:worker/replica:0/task:1/device:CPU:0
add: (Add): /job:worker/replica:0/task:1/device:CPU:0
200
`
	require.Equal(t, want, output(t, 0, "placement"))
	c := newCluster(t, "")
	for _, master := range c.all() {
		require.Equal(t, want, output(t, 0, "placement "+master.line))
	}

	var y *G.Node
	g := build(t, func(_ *G.ExprGraph, g *session.Graph) {
		g.Device("/job:worker/task:1/gpu:0", func() { y = G.Must(G.Neg(g.Constant("x", float32(3)))) })
	})
	var log strings.Builder
	soft := connect(t, c.ps[1], g, session.Options{SoftPlacement: true, PlacementLog: &log})
	require.Equal(t, float32(-3), fetch(t, soft, nil, y))
	require.Contains(t, log.String(), "neg: (Neg): /job:worker/replica:0/task:1/device:CPU:0\n")
	const all = "/job:ps/replica:0/task:0/device:CPU:0, /job:ps/replica:0/task:1/device:CPU:0, " +
		"/job:worker/replica:0/task:0/device:CPU:0, /job:worker/replica:0/task:1/device:CPU:0"
	devices, err := soft.Devices(t.Context())
	require.NoError(t, err)
	require.Equal(t, all, strings.Join(devices, ", "))
	require.Equal(t, `cannot place "x": there is no device /job:worker/task:1/device:GPU:0, and soft placement is off; the devices are `+all,
		failure(t, connect(t, c.ps[1], g, session.Options{}), nil, y))
}

func TestTheModelParallelExample(t *testing.T) {
	testprocess.Heavy(t)
	slow(t)
	got := output(t, 0, "modelparallel "+newCluster(t, "").ps[1].line)
	require.Equal(t, output(t, 0, "modelparallel"), got, "on servers of its own")
	var accuracy float64
	_, err := fmt.Sscanf(got[strings.LastIndex(got, "test"):], "test accuracy %f", &accuracy)
	require.NoError(t, err)
	require.Greater(t, accuracy, 0.9)
}

// trainMLP takes steps on one batch, with a layer on each device, and requires the
// weights that engine.Train reaches in this process. The engine shuffles the batch,
// so its sums round differently.
func trainMLP(t *testing.T, master *process, devices [2]string, examples, steps int) (log string) {
	const rate, seed = 0.2, 7
	data, err := mnist.Load()
	require.NoError(t, err)
	pixels, labels := make([]float32, examples*784), make([]float32, examples*10)
	for i := range examples {
		require.NoError(t, data.Train.Example(i, pixels[784*i:][:784], labels[10*i:][:10]))
	}
	images, targets := tensor.New(tensor.WithShape(examples, 784), tensor.WithBacking(pixels)), tensor.New(tensor.WithShape(examples, 10), tensor.WithBacking(labels))
	source, err := datasets.FromTensors(images, targets)
	require.NoError(t, err)
	alone, err := engine.Train(t.Context(), engine.Job{
		Data: datasets.Data{Train: source}, BatchSize: examples, Steps: int64(steps), Seed: seed, Optimizer: optim.Optimizer{LearningRate: rate},
		Model: func(net *nn.Net, x, y *G.Node) (*G.Node, *G.Node, error) {
			logits := nn.Sequence(net.Dense(100), net.Tanh, net.Dense(10))(x)
			return logits, net.CrossEntropy(logits, y), nil
		},
	})
	require.NoError(t, err)

	var x, y, loss, train *G.Node
	g := build(t, func(expr *G.ExprGraph, g *session.Graph) {
		x, y = input(expr, "x", examples, 784), input(expr, "y", examples, 10)
		var hidden *G.Node
		g.DealVariables(2)
		g.Device(devices[0], func() { hidden = g.Net().Tanh(g.Net().Dense(100)(x)) })
		g.Device(devices[1], func() { loss = g.Net().CrossEntropy(g.Net().Dense(10)(hidden), y) })
		var updates []*G.Node
		for i, gradient := range g.Grad(loss, g.Variables()...) {
			updates = append(updates, g.AssignAdd(g.Variables()[i], G.Must(G.Mul(gradient, G.NewConstant(float32(-rate))))))
		}
		train = g.Group(updates...)
	})
	var placements strings.Builder
	s, feeds := connect(t, master, g, session.Options{Seed: seed, PlacementLog: &placements}), session.Feeds{x: images, y: targets}
	before := fetch(t, s, feeds, loss).(float32)
	for range steps {
		_, err := s.Run(t.Context(), feeds, train)
		require.NoError(t, err)
	}
	after, worst := fetch(t, s, feeds, loss).(float32), 0.0
	require.Less(t, after, before/2)
	require.Len(t, g.Variables(), 4)
	for _, v := range g.Variables() {
		want := alone.Model.Weights()[v.Name()]
		require.NoError(t, want.T()) // from PyTorch's layout
		require.NoError(t, want.Transpose())
		for i, got := range fetch(t, s, nil, v).([]float32) {
			worst = max(worst, math.Abs(float64(got-want.Float32s()[i])))
		}
	}
	t.Logf("the loss went from %g to %g, and the weights differ by at most %g", before, after, worst)
	require.Less(t, worst, 1e-5)
	return placements.String()
}

func TestAnMLPOnTwoWorkersMatchesOneProcess(t *testing.T) {
	slow(t)
	log := trainMLP(t, newCluster(t, "").ps[0], [2]string{"/job:worker/task:0", "/job:worker/task:1"}, 256, 100)
	for _, line := range []string{
		"layers.0.weight: (Variable): /job:ps/replica:0/task:0", "layers.1.bias/AssignAdd: (AssignAdd): /job:ps/replica:0/task:1",
		"\nmatmul: (MatMul): /job:worker/replica:0/task:0", "gradients/matmul: (MatMul): /job:worker/replica:0/task:0",
		"\nmatmul_1: (MatMul): /job:worker/replica:0/task:1", "gradients/matmul_1: (MatMul): /job:worker/replica:0/task:1",
	} {
		require.Contains(t, log, line)
	}
}

func TestGPUWorkersMatchOneProcess(t *testing.T) {
	if !strings.Contains(buildTags, "gpu") {
		t.Skip("needs the tag gpu, and a GPU or the stand-in driver")
	}
	log := trainMLP(t, newCluster(t, "--cuda 0").ps[0], [2]string{"/job:worker/task:0/gpu:0", "/job:worker/task:1"}, 16, 10)
	require.Contains(t, log, "gradients/matmul: (MatMul): /job:worker/replica:0/task:0/device:GPU:0")
	require.Contains(t, log, "gradients/matmul_1: (MatMul): /job:worker/replica:0/task:1/device:GPU:0")
	require.Contains(t, log, "layers.0.weight: (Variable): /job:ps/replica:0/task:0/device:CPU:0")
}
