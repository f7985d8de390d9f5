package engine

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/kernels"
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
}

func controlsFile(t *testing.T) *weights.File {
	file, err := weights.Read("testdata/controls.safetensors")
	require.NoError(t, err)
	return file
}

func TestControlsMatchPyTorch(t *testing.T) {
	file := controlsFile(t)
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		for name, set := range controls {
			t.Run(name, func(t *testing.T) {
				j := goldenJob(t, file, device)
				set(&j)
				var losses []float32
				j.Hooks = []Hook{{AfterStep: func(r *Run, _ Step) error {
					losses = append(losses, r.Loss())
					return nil
				}}}
				train(t, j)
				want, _ := tensorIn[float32](t, file, name+".losses")
				requireClose(t, want, losses, 2e-6, "losses")

				saved, err := weights.Read(j.Save)
				require.NoError(t, err)
				require.Equal(t, 4, saved.Len())
				for _, weight := range saved.Names() {
					got, _ := tensorIn[float32](t, saved, weight)
					want, _ := tensorIn[float32](t, file, name+".after5."+weight)
					requireClose(t, want, got, 2e-6, weight)
				}
			})
		}
	})
}

func TestControlsSurviveACheckpoint(t *testing.T) {
	file := controlsFile(t)
	for name, set := range controls {
		t.Run(name, func(t *testing.T) {
			j := goldenJob(t, file, nil)
			set(&j)
			whole := train(t, j)

			j.Checkpoints.Dir = t.TempDir()
			j.Hooks = []Hook{StopAtStep(2)}
			train(t, j)
			j.Hooks = nil
			require.Equal(t, whole.Model.Weights(), train(t, j).Model.Weights())
		})
	}
}
