package engine

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/memory"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cpu"
)

// A queued is a CPU that says it works ahead of the host, as a GPU does.
type queued struct {
	kernels.Device
	plan.Program
	runTime   time.Duration
	downloads int
}

func (q *queued) Queues()      {}
func (q *queued) Close() error { return nil }

func (q *queued) Load(p *plan.Plan) (_ plan.Program, err error) {
	q.Program, err = q.Device.Load(p)
	return q, err
}

func (q *queued) Run(stage int, args *plan.Args) error {
	time.Sleep(q.runTime)
	return q.Program.Run(stage, args)
}

func (q *queued) Download(b plan.Buffer) ([]float32, error) {
	q.downloads++
	return q.Program.Download(b)
}

// The clock of a bubble moves only by sleeping.
func TestAQueuedDeviceIsWaitedForRarelyButInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := func(device kernels.Device) (logged []float32, result *Result) {
			j := smallJob(t)
			j.Steps, j.Device = 2000, device
			j.Hooks = []Hook{{AfterStep: func(r *Run, s Step) error {
				if s.Global%100 == 0 {
					logged = append(logged, r.Loss())
				}
				return nil
			}}}
			return logged, train(t, j)
		}
		fast, slow := &queued{Device: cpu.Open(1)}, &queued{Device: cpu.Open(1), runTime: time.Second}
		want, plain := run(cpu.Open(1))
		got, result := run(fast)
		require.Equal(t, want, got)
		require.Equal(t, plain.Model.Weights(), result.Model.Weights())
		require.Less(t, fast.downloads, 40)

		_, result = run(slow)
		require.GreaterOrEqual(t, slow.downloads, 2000)
		require.Equal(t, Spent{Compute: 2000 * time.Second}, result.Spent)
	})
}

func TestDivergenceFailsTheJobAndIsNotSaved(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		for _, d := range []kernels.Device{device, &queued{Device: cpu.Open(1)}} {
			j := smallJob(t)
			j.Device, j.Optimizer, j.Checkpoints = d, optim.Optimizer{LearningRate: 1e30}, Checkpoints{Dir: t.TempDir(), Steps: 3}
			_, err := Train(t.Context(), j)
			require.ErrorIs(t, err, training.ErrDiverged)
			j.Hooks = []Hook{StopAtStep(0)}
			require.Zero(t, train(t, j).GlobalStep)
		}
	})
}

// A fragile device loads programs as a GPU does: one whose Run has failed stays broken.
type fragile struct {
	kernels.Device
	failNext bool
}

type fragileProgram struct {
	plan.Program
	device *fragile
	err    error
}

func (f *fragile) Load(p *plan.Plan) (plan.Program, error) {
	program, err := f.Device.Load(p)
	return &fragileProgram{Program: program, device: f}, err
}

func (p *fragileProgram) Run(stage int, args *plan.Args) error {
	if p.device.failNext {
		p.device.failNext = false
		p.err = errors.New("the launch failed")
	}
	if p.err != nil {
		return p.err
	}
	return p.Program.Run(stage, args)
}

func TestPredictingGoesOnAfterAFailedRun(t *testing.T) {
	device := &fragile{Device: cpu.Open(1)}
	j := smallJob(t)
	j.Device = device
	model := train(t, j).Model
	inputs, _, _ := points(t, 4)
	want, err := model.Predict(t.Context(), inputs)
	require.NoError(t, err)

	device.failNext = true
	_, err = model.Predict(t.Context(), inputs)
	require.ErrorContains(t, err, "the launch failed")
	got, err := model.Predict(t.Context(), inputs)
	require.NoError(t, err)
	require.Equal(t, want.Data(), got.Data())
}

// A crampedDevice has no room for a plan that updates the weights.
type crampedDevice struct{ kernels.Device }

func (crampedDevice) Queues() {}

func (d crampedDevice) Load(p *plan.Plan) (plan.Program, error) {
	for _, op := range slices.Concat(p.Stages...) {
		if _, updates := op.(plan.Update); updates {
			return nil, memory.ErrTooBig
		}
	}
	return d.Device.Load(p)
}

func TestReplicasAreSummedOnTheHostIfTheDeviceLacksRoom(t *testing.T) {
	j := smallJob(t)
	j.Replicas = 3
	want := train(t, j).Model.weights
	j.Device = crampedDevice{cpu.Open(1)}
	require.Equal(t, want, train(t, j).Model.weights)
}
