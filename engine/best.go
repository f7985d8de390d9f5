package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/internal/feed"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
)

// Best says how the chief keeps track of the weights with the lowest FullScore.Loss on the
// validation data, or else on the test data. Only the chief needs it.
//
// A cluster waits at each scored step, so a sync job scores the same weights on any
// cluster. A job with checkpoints writes one there, and keeps its best weights beside them.
type Best struct {
	// Every is the number of global steps between scores. The last step is scored too.
	Every int64
	// Patience, unless zero, stops the job after that many scores with no gain. The
	// job then ends with the best weights in place of the last, whenever it stops.
	Patience int
	// Save, if set, names a safetensors file that is rewritten at each gain.
	Save string
}

func (b Best) wanted() bool { return b.Patience != 0 || b.Save != "" }

func (b Best) check(data datasets.Data) error {
	switch {
	case b.Patience < 0:
		return fmt.Errorf("the patience cannot be negative, as %d is", b.Patience)
	case !b.wanted():
		return nil
	case b.Every < 1:
		return fmt.Errorf("keeping the best weights needs a score every so many steps, not every %d", b.Every)
	case data.Validation == nil && data.Test == nil:
		return errors.New("keeping the best weights needs validation or test data")
	}
	return nil
}

// A bestKeeper scores the states that the updater saves. In a cluster that happens on
// another goroutine than the hooks', but never after the training loop has ended.
type bestKeeper struct {
	setup *setup
	data  *feed.Data

	best       *training.State // It is nil before the first score.
	bestLoss   float64
	lastScored int64
	exhausted  atomic.Bool // Patience has run out.
}

// newBestKeeper takes up the best weights of the run that the job resumes, if any.
func newBestKeeper(s *setup, firstStep int64) (*bestKeeper, error) {
	k := &bestKeeper{setup: s, bestLoss: math.Inf(1), lastScored: firstStep}
	if err := k.openData(); err != nil {
		return nil, err
	}
	resume := s.task.Resume
	if resume == nil {
		if firstStep > 0 {
			s.Logger.Warn("an earlier chief's best weights are lost; give the chief --checkpoint-dir to keep them")
		}
		return k, nil
	}
	best, err := s.folder.Best(resume)
	if err != nil || best == nil {
		return k, err
	}
	k.best = best
	k.bestLoss, err = k.loss(best)
	k.notePatience(resume.Step)
	return k, err
}

func (k *bestKeeper) openData() (err error) {
	s := k.setup
	source := s.Data.Validation
	if source == nil {
		source = s.Data.Test
		s.Logger.Warn("choosing the best weights by the test data, whose score will therefore flatter them; " +
			"hold out validation data to avoid that")
	}
	k.data, err = feed.Of(source)
	if err == nil && s.Cluster != nil {
		k.data, err = k.data.ForAnotherGoroutine()
	}
	return err
}

func (k *bestKeeper) loss(state *training.State) (float64, error) {
	model := k.modelOf(state)
	score, err := model.evaluate(context.Background(), k.data)
	return score.Loss, errors.Join(err, model.Close())
}

func (k *bestKeeper) modelOf(state *training.State) *Trained {
	return newTrained(k.setup.forward, state.Variables(), state.Tables, k.setup.Device)
}

// scoreIfDue takes any state that is saved.
func (k *bestKeeper) scoreIfDue(state *training.State) error {
	every := k.setup.Best.Every
	if state.Step == 0 || state.Step%every != 0 {
		return nil
	}
	if state.Step > k.lastScored+every {
		k.setup.Logger.Warn("some scores were missed, as a parameter server of an older release does not wait for them")
	}
	k.lastScored = state.Step
	return k.score(state)
}

// score keeps a state if it is the best yet. A cluster goes on for a moment after patience
// has run out, and those steps must not count.
func (k *bestKeeper) score(state *training.State) error {
	if k.exhausted.Load() {
		return nil
	}
	loss, err := k.loss(state)
	if err != nil {
		return err
	}
	if !(loss < k.bestLoss) {
		k.notePatience(state.Step)
		return nil
	}
	k.keep(state)
	k.bestLoss = loss
	if folder := k.setup.folder; folder != nil {
		if err := folder.SaveBest(k.best); err != nil {
			return err
		}
	}
	return k.writeFile()
}

// keep makes a copy of a state the best.
func (k *bestKeeper) keep(state *training.State) {
	if k.best != nil {
		sparse.Release(k.best.Tables)
	}
	kept := *state
	kept.Values = slices.Clone(state.Values)
	kept.Tables = nil
	for _, table := range state.Tables {
		kept.Tables = append(kept.Tables, table.Keep())
	}
	k.best = &kept
}

// notePatience is told of a step up to which there has been no gain.
func (k *bestKeeper) notePatience(step int64) {
	b := k.setup.Best
	if b.Patience == 0 || k.best == nil || (step-k.best.Step)/b.Every < int64(b.Patience) {
		return
	}
	k.exhausted.Store(true)
	k.setup.Logger.Info("stopping, as the loss on held-out data no longer falls", "global_step", step)
}

func (k *bestKeeper) writeFile() error {
	if k.setup.Best.Save == "" {
		return nil
	}
	return k.modelOf(k.best).Save(k.setup.Best.Save)
}

func (k *bestKeeper) hook() Hook {
	stopIfExhausted := func(r *Run) error {
		if k.exhausted.Load() {
			r.RequestStop()
		}
		return nil
	}
	end := func(r *Run, result *Result) error { return training.OfNode(k.finish(r.final, result)) }
	return Hook{Name: "best weights", Begin: stopIfExhausted, afterBatch: stopIfExhausted, End: end}
}

// finish scores the last step, and puts the best weights in the result.
func (k *bestKeeper) finish(final *training.State, result *Result) error {
	if err := k.score(final); err != nil {
		return err
	}
	if k.best == nil {
		return fmt.Errorf("%w: no loss on the held-out data was finite", training.ErrDiverged)
	}
	result.BestStep = k.best.Step
	if k.setup.Best.Patience > 0 {
		k.setup.Logger.Info("ending with the best weights", "global_step", k.best.Step, "loss", k.bestLoss)
		result.Model = k.modelOf(k.best)
	}
	// The file is written again, since the gain may have come under an earlier chief.
	return k.writeFile()
}
