package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trainer/trainer/internal/training"
)

// A Hook is code that runs on the training goroutine. Any function may be nil.
// An error ends this node, and on the chief the whole job.
type Hook struct {
	Name      string // for error messages
	ChiefOnly bool   // a lone process is the chief
	// Begin runs once the run has weights, before this node's first step.
	Begin func(*Run) error
	// AfterStep runs after each step that this node took part in.
	AfterStep func(*Run, Step) error
	// End runs when the job has reached its last step or was asked to stop.
	End func(*Run, *Result) error

	// afterBatch also runs when another node got there first, as it always does
	// for a chief that is much slower than the workers.
	afterBatch func(*Run) error
}

// A Step is one update, as one node saw it.
type Step struct {
	Global int64 // counts updates by all nodes, from 1
	Local  int64 // counts this node's calls of AfterStep, from 1
	// Staleness counts the updates that others made between this node's reading
	// the weights and its gradient's arrival. It is zero except in an async cluster.
	Staleness int64
}

// Model returns a copy of the model as this node has it: after the last step in a
// lone process, and in a cluster with the weights of its last batch. Close it after
// use. It is for AfterStep, since a node has no weights of its own before a step.
//
// A table is not copied. The model reads its newest rows, and only until the hook returns.
// In End, a worker that is not the chief cannot read them, since the job is over.
func (r *Run) Model() (*Trained, error) {
	s := r.setup
	if r.last.Local == 0 {
		return nil, errNoStep
	}
	variables, err := r.variables()
	if err != nil {
		return nil, err
	}
	return newTrained(s.forward, variables, r.lendTables(), s.Device), nil
}

func (r *Run) begin(ctx context.Context) error {
	s := r.setup
	r.hooks = []Hook{StopAtStep(r.spec.Steps)}
	var keeper *bestKeeper
	if s.role == training.Chief && s.Best.wanted() {
		var err error
		keeper, err = newBestKeeper(s, r.first)
		if err != nil {
			return training.OfNode(err)
		}
	}
	r.saveStates(keeper)
	if s.folder != nil {
		r.hooks = append(r.hooks, checkpointHook(s))
	}
	// Saving and scoring may fail, so they come after the last checkpoint.
	if keeper != nil {
		r.hooks = append(r.hooks, keeper.hook())
	}
	r.hooks = append(r.hooks, outputHook(ctx, s))
	r.hooks = append(r.hooks, s.Hooks...)
	r.hooks = slices.DeleteFunc(r.hooks, func(h Hook) bool { return h.ChiefOnly && s.role != training.Chief })
	for _, h := range r.hooks {
		if h.Begin != nil {
			if err := h.Begin(r); err != nil {
				return h.failed(err)
			}
		}
	}
	return nil
}

// afterBatch is told whether the batch made a step of this node's.
func (r *Run) afterBatch(stepped bool) error {
	defer r.endLoan()
	for _, h := range r.hooks {
		var err error
		if h.afterBatch != nil {
			err = h.afterBatch(r)
		} else if stepped && h.AfterStep != nil {
			err = h.AfterStep(r, r.last)
		}
		if errors.Is(err, training.ErrTablesGone) {
			return nil // The job has ended during the hook, which is no fault of this node's.
		}
		if err != nil {
			return h.failed(err)
		}
	}
	return nil
}

func (r *Run) end(result *Result) error {
	defer r.endLoan()
	for _, h := range r.hooks {
		if h.End != nil {
			if err := h.End(r, result); err != nil {
				return h.failed(err)
			}
		}
	}
	return nil
}

func (h Hook) failed(err error) error { return fmt.Errorf("%s hook: %w", h.Name, err) }
