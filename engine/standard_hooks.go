package engine

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/training"
)

// StopAtStep ends the job at a global step, if that comes before its last. Unlike
// a smaller Job.Steps, it leaves the schedule as it is.
func StopAtStep(step int64) Hook {
	return Hook{Name: "stop", Begin: func(r *Run) error {
		r.updater.StopAt(step)
		return nil
	}}
}

// saveStates gives the chief's states to the best keeper and to the folder, either of
// which may be nil. Scoring comes first, so a step that has a checkpoint has been scored.
func (r *Run) saveStates(keeper *bestKeeper) {
	s := r.setup
	switch {
	case keeper != nil:
		save := func(state *training.State) error {
			err := keeper.scoreIfDue(state)
			if err != nil || s.folder == nil {
				return err
			}
			return s.folder.Save(state)
		}
		r.updater.SaveWith(save, s.Checkpoints.Steps, s.Best.Every)
	case s.folder != nil:
		r.updater.SaveWith(s.folder.Save, s.Checkpoints.Steps, 0)
	}
}

func checkpointHook(s *setup) Hook {
	var last time.Time
	return Hook{
		Name: "checkpoint",
		Begin: func(r *Run) error {
			last = time.Now()
			if s.folder.Empty() { // a new chief has joined a run that is under way
				return r.updater.Checkpoint()
			}
			return nil
		},
		afterBatch: func(r *Run) error {
			if s.Checkpoints.Interval == 0 || time.Since(last) < s.Checkpoints.Interval {
				return nil
			}
			defer func() { last = time.Now() }()
			return r.updater.Checkpoint()
		},
		End: func(r *Run, _ *Result) error { return s.folder.Save(r.final) },
	}
}

// outputHook saves and scores the model, so that later hooks find the result whole.
func outputHook(ctx context.Context, s *setup) Hook {
	return Hook{Name: "output", End: func(_ *Run, result *Result) (err error) {
		if result.Model == nil {
			return nil
		}
		if s.role == training.Chief && s.Save != "" {
			if err := result.Model.Save(s.Save); err != nil {
				return training.OfNode(err)
			}
		}
		// The run is over, and an interruption now must not fail it.
		result.FullTest, err = s.score(context.WithoutCancel(ctx), result.Model, result.GlobalStep)
		if result.FullTest != nil {
			result.Test = &result.FullTest.Score
		}
		return training.OfNode(err)
	}}
}

// LogProgress prints the lines that users of TensorFlow 1's script parse:
//
//	step: 7, cross_entropy: 2.251003, global_step:13
//	time costing: 0.512345
//
// It prints this node's first and last steps, and every multiple of every unless
// that is zero. Any other loss is labelled "loss".
func LogProgress(w io.Writer, every int64) Hook {
	due := func(s Step) bool { return s.Local == 1 || every > 0 && s.Local%every == 0 }
	write := func(r *Run, s Step) error {
		label := "loss"
		if kind := r.setup.traced.Loss.Kind; kind == graph.CrossEntropy || kind == graph.LabelCrossEntropy {
			label = "cross_entropy"
		}
		_, err := fmt.Fprintf(w, "step: %d, %s: %f, global_step:%d\n", s.Local, label, r.Loss(), s.Global)
		return err
	}
	return Hook{
		Name: "progress",
		AfterStep: func(r *Run, s Step) error {
			if !due(s) {
				return nil
			}
			return write(r, s)
		},
		End: func(r *Run, result *Result) error {
			if r.last.Local > 0 && !due(r.last) {
				if err := write(r, r.last); err != nil {
					return err
				}
			}
			_, err := fmt.Fprintf(w, "time costing: %f\n", result.Duration.Seconds())
			return err
		},
	}
}
