package engine

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	G "gorgonia.org/gorgonia"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/kernels"
)

// everyRoleJob has two optimizer groups, running averages and a frozen variable.
func everyRoleJob(t *testing.T) Job {
	j := smallJob(t)
	j.Model = func(net *nn.Net, x, y *G.Node) (*G.Node, *G.Node, error) {
		hidden := net.BatchNorm()(net.Tanh(net.Dense(70)(x)))
		output := net.Dense(3)(hidden)
		return output, net.CrossEntropy(output, y), nil
	}
	j.Freeze = []string{"layers.2.bias"}
	j.Groups = []optim.Group{{Variables: []string{"layers.1.weight"}, LearningRate: 0.01, WeightDecay: 0.1}}
	return j
}

func TestOneUnitIsAnOrdinaryJobOfThatLength(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		j := everyRoleJob(t)
		j.Device = device
		j.Optimizer.Schedule = optim.Cosine
		want := train(t, j).Model.Weights()
		j.LocalSteps = int(j.Steps)
		j.Steps = 1
		for name, got := range train(t, j).Model.Weights() {
			requireClose(t, want[name].Float32s(), got.Float32s(), 1e-6, name)
		}
	})
}

// Every batch here is all of the data. So a unit does what an ordinary job does from the
// same weights, which gives the test a second way to compute it.
func TestUnitsStartAfreshAndTheOuterUpdateIsNesterovs(t *testing.T) {
	const localSteps, steps, rate, momentum = 4, 3, 0.7, 0.6
	j := smallJob(t)
	j.BatchSize = j.Data.Train.Len()

	inner := j
	inner.Steps = localSteps
	inner.Hooks = []Hook{StopAtStep(0)}
	model := train(t, inner).Model
	inner.Hooks = nil
	inner.Init = filepath.Join(t.TempDir(), "weights")
	variables := model.weights
	moment := make([]float32, len(variables))
	for range steps {
		require.NoError(t, model.Save(inner.Init))
		after := train(t, inner).Model.weights
		for i := range variables {
			change := variables[i] - after[i]
			moment[i] = momentum*moment[i] + change
			variables[i] -= rate * (change + momentum*moment[i])
		}
	}

	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		j.Device = device
		j.Steps = steps
		j.Replicas = 3
		j.LocalSteps = localSteps
		j.OuterRate = rate
		j.OuterMomentum = new(momentum)
		requireClose(t, variables, train(t, j).Model.weights, 1e-4, "weights")
	})
}

func TestRunningAveragesGetNoOuterMomentum(t *testing.T) {
	j, _ := imageJob(t, func(net *nn.Net, x *G.Node) *G.Node { return net.BatchNorm()(x) })
	j.Steps = 6
	want := train(t, j).Model.Weights()["layers.0.running_mean"]
	j.Steps = 2
	j.LocalSteps = 3
	j.Replicas = 4
	j.OuterRate = 0.5
	got := train(t, j).Model.Weights()["layers.0.running_mean"]
	requireClose(t, want.Float32s(), got.Float32s(), 1e-6, "running_mean")
}

func TestEpochsCountTheBatchesOfAllUnits(t *testing.T) {
	j := smallJob(t)
	j.BatchSize = 10
	j.Steps = 0
	j.Epochs = 5
	j.Replicas = 2
	j.LocalSteps = 6
	require.EqualValues(t, 5, train(t, j).GlobalStep, "50 batches are rounded up to 5 steps of 12")
}

// A countingSource calls a function with the number of examples that it has read.
type countingSource struct {
	datasets.Source
	count  int
	onRead func(count int)
}

func (s *countingSource) Example(i int, x, y []float32) error {
	s.count++
	s.onRead(s.count)
	return s.Source.Example(i, x, y)
}

func TestAJobThatIsInterruptedWithinAUnitStopsAtOnceAndResumes(t *testing.T) {
	j := everyRoleJob(t)
	source := &countingSource{Source: j.Data.Train, onRead: func(int) {}}
	j.Data.Train = source
	j.Steps = 4
	j.Replicas = 2
	j.LocalSteps = 10
	j.Compression = optim.Int8
	want := train(t, j).Model.Weights()

	// This is in the second unit of the third step.
	interruptAt := source.count - 25*j.BatchSize
	ctx, cancel := context.WithCancel(t.Context())
	source.count = 0
	source.onRead = func(count int) {
		if count == interruptAt {
			cancel()
		}
	}
	j.Checkpoints.Dir = t.TempDir()
	_, err := Train(ctx, j)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, interruptAt, source.count, "it read another batch")

	other := j
	other.OuterMomentum = new(0.1)
	_, err = Train(t.Context(), other)
	require.ErrorContains(t, err, "the outer momentum differs")

	resumed := train(t, j)
	require.EqualValues(t, 2, resumed.LocalSteps)
	require.Equal(t, want, resumed.Model.Weights())
}

func TestMistakesWithLocalStepsAreNamed(t *testing.T) {
	for message, spoil := range map[string]func(*Job){
		"local steps must be 1 to": func(j *Job) { j.LocalSteps = -1 },
		"need LocalSteps":          func(j *Job) { j.LocalSteps, j.OuterMomentum = 0, new(0.0) },
		"the outer rate must be":   func(j *Job) { j.OuterRate = -1 },
		"cannot be negative":       func(j *Job) { j.OuterMomentum = new(-1.0) },
		"at least 0 and below 1":   func(j *Job) { j.OuterMomentum = new(1.0) },
		"unknown compression":      func(j *Job) { j.Compression = "zip" },
		"may have up to":           func(j *Job) { j.Steps = 1 << 39 },
		"try a lower learning rate": func(j *Job) {
			j.Optimizer = optim.Optimizer{LearningRate: 1e30}
		},
	} {
		j := smallJob(t)
		j.LocalSteps = 4
		spoil(&j)
		_, err := Train(t.Context(), j)
		require.ErrorContains(t, err, message)
	}
}
