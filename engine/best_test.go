package engine

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/datasets"
)

// overfitting is a job whose validation loss falls and then rises.
func overfitting(t *testing.T) Job {
	j := smallJob(t)
	_, _, j.Data.Train = points(t, 18)
	_, _, j.Data.Validation = points(t, 200)
	j.Steps = 400
	return j
}

// lossesOf scores a job's weights at each multiple of every, without the help of Best.
func lossesOf(t *testing.T, j Job, every int64) (losses []float64) {
	j.Hooks = []Hook{{AfterStep: func(r *Run, step Step) error {
		if step.Global%every != 0 {
			return nil
		}
		model, err := r.Model()
		require.NoError(t, err)
		losses = append(losses, validationLoss(t, j, model))
		return nil
	}}}
	train(t, j)
	return losses
}

func validationLoss(t *testing.T, j Job, model *Trained) float64 {
	score, err := model.EvaluateFully(t.Context(), j.Data.Validation)
	require.NoError(t, err)
	require.NoError(t, model.Close())
	return score.Loss
}

func TestPatienceStopsTheJobAndEndsWithTheBestWeights(t *testing.T) {
	j := overfitting(t)
	losses := lossesOf(t, j, 5)
	bestStep := 5 * int64(1+slices.Index(losses, slices.Min(losses)))
	require.Less(t, bestStep, int64(200))

	j.Best = Best{Every: 5, Patience: 20}
	result := train(t, j)
	require.Equal(t, []int64{bestStep, bestStep + 100}, []int64{result.BestStep, result.GlobalStep})
	require.Equal(t, slices.Min(losses), validationLoss(t, j, result.Model))

	// Saving the best weights changes nothing else.
	j.Best = Best{Every: 5, Save: filepath.Join(t.TempDir(), "best")}
	result = train(t, j)
	require.Equal(t, losses[len(losses)-1], validationLoss(t, j, result.Model))
	saved, err := Load(j.Best.Save, nil)
	require.NoError(t, err)
	require.Equal(t, slices.Min(losses), validationLoss(t, j, saved))
}

func TestAResumedJobRemembersItsBestWeights(t *testing.T) {
	j := overfitting(t)
	j.Best = Best{Every: 5, Patience: 20}
	want := train(t, j)

	j.Checkpoints.Dir = t.TempDir()
	interrupted := j
	ctx, cancel := context.WithCancel(t.Context())
	interrupted.Hooks = []Hook{{AfterStep: func(_ *Run, step Step) error {
		if step.Global == want.BestStep+32 {
			cancel()
		}
		return nil
	}}}
	_, err := Train(ctx, interrupted)
	require.ErrorIs(t, err, context.Canceled)
	for _, stepsLeft := range []int64{68, 0} {
		got := train(t, j)
		require.Equal(t, []int64{want.BestStep, want.GlobalStep, stepsLeft}, []int64{got.BestStep, got.GlobalStep, got.LocalSteps})
		require.Equal(t, want.Model.weights, got.Model.weights)
	}

	require.NoError(t, os.Truncate(filepath.Join(j.Checkpoints.Dir, "best.safetensors"), 100))
	_, err = Train(t.Context(), j)
	require.ErrorContains(t, err, "remove the file to go on without them")
}

func TestBestNeedsScoresAndHeldOutData(t *testing.T) {
	j := smallJob(t)
	j.Best = Best{Patience: 1}
	_, err := Train(t.Context(), j)
	require.ErrorContains(t, err, "needs a score every so many steps")
	j.Best.Every = 5
	_, err = Train(t.Context(), j)
	require.ErrorContains(t, err, "needs validation or test data")
}

func TestAScoreHasTheLogLossAndTheAUC(t *testing.T) {
	inputs, labels, _ := points(t, 60)
	for i := range labels {
		labels[i] %= 2
	}
	data, err := datasets.FromLabels(inputs, labels, 2)
	require.NoError(t, err)
	j := smallJob(t)
	j.Data = datasets.Data{Train: data, Test: data}
	j.Steps = 5
	result := train(t, j)
	outputs, err := result.Model.Predict(t.Context(), inputs)
	require.NoError(t, err)

	margin := func(i int) float64 { return float64(outputs.Float32s()[2*i+1]) - float64(outputs.Float32s()[2*i]) }
	var loss, pairs, wins float64
	for i, label := range labels {
		loss += math.Log1p(math.Exp(float64(1-2*label)*margin(i))) / 60
		for k, other := range labels {
			if label == 1 && other == 0 {
				pairs++
				if margin(i) > margin(k) {
					wins++
				}
			}
		}
	}
	require.InDelta(t, loss, result.FullTest.Loss, 1e-9)
	require.True(t, result.FullTest.HasAUC)
	require.InDelta(t, wins/pairs, result.FullTest.AUC, 1e-12)
}
