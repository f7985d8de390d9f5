package engine

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cpu"
)

// controls has the cases of scripts/peers/golden_controls.py.
var controls = map[string]func(*Job){
	"adagrad": func(j *Job) {
		j.Optimizer = optim.Optimizer{Rule: optim.Adagrad, LearningRate: 0.05, WeightDecay: 0.01}
	},
	"rmsprop": func(j *Job) {
		j.Optimizer = optim.Optimizer{Rule: optim.RMSprop, LearningRate: 0.005, WeightDecay: 0.01}
	},
	"betas": func(j *Job) {
		j.Optimizer = optim.Optimizer{Rule: optim.Adam, LearningRate: 0.01, Betas: [2]float64{0.8, 0.95}}
	},
	"warmup": func(j *Job) {
		j.Optimizer = optim.Optimizer{LearningRate: 0.2, WarmupSteps: 2}
	},
	"warmup_cosine": func(j *Job) {
		j.Optimizer = optim.Optimizer{LearningRate: 0.2, WarmupSteps: 2, Schedule: optim.Cosine, MinLearningRate: 0.05}
	},
	"clip": func(j *Job) {
		j.Optimizer = optim.Optimizer{LearningRate: 0.5, Momentum: 0.9, WeightDecay: 0.01, ClipNorm: 0.7}
	},
	"groups": func(j *Job) {
		j.Optimizer = optim.Optimizer{Rule: optim.AdamW, LearningRate: 0.01, WeightDecay: 0.1}
		j.Groups = []optim.Group{
			{Variables: []string{"*.bias"}},
			{Variables: []string{"layers.0.*"}, LearningRate: 0.002, WeightDecay: 0.3},
		}
	},
	"smoothing":        smoothLabels,
	"smoothing_labels": smoothLabels,
}

func smoothLabels(j *Job) {
	j.Optimizer = optim.Optimizer{LearningRate: 0.2}
	j.Model = smoothedModel(0.1)
}

func smoothedModel(smoothing float64) Model {
	return func(net *nn.Net, x, y *gorgonia.Node) (*gorgonia.Node, *gorgonia.Node, error) {
		x = nn.Sequence(net.Dense(9), net.Tanh, net.Dense(10))(x)
		return x, net.SmoothedCrossEntropy(x, y, smoothing), nil
	}
}

// controlledJob returns the job of one of the controls.
func controlledJob(t *testing.T, name string, device kernels.Device) Job {
	file := controlsFile(t)
	j := goldenJob(t, file, device)
	controls[name](&j)
	if name == "smoothing_labels" {
		x, shape := tensorIn[float32](t, file, "x")
		y, _ := tensorIn[int32](t, file, "y")
		y[1], y[6] = nn.Ignore, nn.Ignore
		inputs := map[string]*tensor.Dense{"x": tensorOf(x, shape...)}
		var err error
		j.Data.Train, err = datasets.FromNamedTensors(inputs, tensor.New(tensor.WithBacking(y)))
		require.NoError(t, err)
	}
	return j
}

func controlsFile(t *testing.T) *weights.File {
	file, err := weights.Read("testdata/controls.safetensors")
	require.NoError(t, err)
	return file
}

// requireFiveSteps runs a job, and compares its losses and weights with those of PyTorch's case.
func requireFiveSteps(t *testing.T, j Job, file *weights.File, name string) {
	var losses []float32
	j.Hooks = []Hook{{AfterStep: func(r *Run, _ Step) error {
		losses = append(losses, r.Loss())
		return nil
	}}}
	got := train(t, j).Model.Weights()
	want, _ := tensorIn[float32](t, file, name+".losses")
	requireClose(t, want, losses, 2e-6, "losses")
	for weight, values := range got {
		want, _ := tensorIn[float32](t, file, name+".after5."+weight)
		requireClose(t, want, values.Float32s(), 2e-6, weight)
	}
}

func TestControlsMatchPyTorch(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		for name := range controls {
			t.Run(name, func(t *testing.T) {
				requireFiveSteps(t, controlledJob(t, name, device), controlsFile(t), name)
			})
		}
	})
}

func TestControlsSurviveACheckpointOfTheirOwnJob(t *testing.T) {
	for name := range controls {
		t.Run(name, func(t *testing.T) {
			j := controlledJob(t, name, nil)
			whole := train(t, j)

			j.Checkpoints.Dir = t.TempDir()
			j.Hooks = []Hook{StopAtStep(2)}
			train(t, j)
			j.Hooks = nil
			require.Equal(t, whole.Model.Weights(), train(t, j).Model.Weights())

			// The same job without the control is another job.
			j.Model = smoothedModel(0)
			j.Groups = nil
			j.Optimizer = optim.Optimizer{
				Rule:         j.Optimizer.Rule,
				LearningRate: j.Optimizer.LearningRate,
				Momentum:     j.Optimizer.Momentum,
				WeightDecay:  j.Optimizer.WeightDecay,
				Schedule:     j.Optimizer.Schedule,
			}
			if j.Optimizer.Rule == optim.Adagrad || j.Optimizer.Rule == optim.RMSprop {
				j.Optimizer.Rule = optim.SGD
			}
			_, err := Train(t.Context(), j)
			require.ErrorContains(t, err, "differs")
		})
	}
}

func TestOnlyAJobThatUsesAControlNeedsVersionTwo(t *testing.T) {
	version := func(optimizer optim.Optimizer) int {
		s := &setup{Job: smallJob(t)}
		s.Optimizer = optimizer
		s.Optimizer.LearningRate = 0.1
		require.NoError(t, s.prepare())
		require.NoError(t, s.close())
		return s.task.Spec.Version()
	}
	require.Equal(t, 1, version(optim.Optimizer{Rule: optim.Adam, Betas: [2]float64{0.9, 0.999}}))
	for _, optimizer := range []optim.Optimizer{
		{Rule: optim.Adagrad},
		{Rule: optim.RMSprop},
		{Rule: optim.Adam, Betas: [2]float64{0, 0.999}},
		{WarmupSteps: 1},
		{Schedule: optim.Cosine, MinLearningRate: 0.01},
		{ClipNorm: 1},
	} {
		require.Equal(t, 2, version(optimizer), optimizer)
	}
}

func TestClippingAddsNoWaitForAQueuedDevice(t *testing.T) {
	downloads := func(clipNorm float64) (count int) {
		synctest.Test(t, func(t *testing.T) {
			device := &queued{Device: cpu.Open(1)}
			j := smallJob(t)
			j.Steps, j.Device, j.Optimizer.ClipNorm = 200, device, clipNorm
			train(t, j)
			count = device.downloads
		})
		return count
	}
	require.Equal(t, downloads(0), downloads(0.1))
}

// The files are from scripts/peers/golden_finetune.py. Their model has a batch norm.
func TestFineTuningAndClippingMatchPyTorchWithBatchNorm(t *testing.T) {
	results, err := weights.Read("testdata/finetune/results.safetensors")
	require.NoError(t, err)
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		j := goldenJob(t, controlsFile(t), device)
		j.Optimizer = optim.Optimizer{LearningRate: 0.2, Momentum: 0.9, ClipNorm: 0.5}
		j.Model = func(net *nn.Net, x, y *gorgonia.Node) (*gorgonia.Node, *gorgonia.Node, error) {
			x = nn.Sequence(net.Dense(9), net.BatchNorm(), net.Tanh, net.Dense(9), net.Tanh, net.Dense(10))(x)
			return x, net.CrossEntropy(x, y), nil
		}
		j.Init = "testdata/finetune/float32.safetensors"
		requireFiveSteps(t, j, results, "whole")

		j.Freeze = []string{"layers.0.*", "layers.1.*"}
		for _, dtype := range []string{"float32", "float16", "bfloat16"} {
			j.Init = "testdata/finetune/" + dtype + ".safetensors"
			requireFiveSteps(t, j, results, dtype)

			newHead := j
			newHead.InitSkip = []string{"4.*"}
			got := train(t, newHead).Model.Weights()
			want, _ := tensorIn[float32](t, results, dtype+".after5.layers.1.running_var")
			require.Equal(t, want, got["layers.1.running_var"].Float32s())
		}
	})
}
