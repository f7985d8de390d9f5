package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/trainer/trainer/internal/floats"
	"github.com/trainer/trainer/internal/job"
)

// A Result is how a job ended, as one node saw it.
type Result struct {
	GlobalStep int64
	LocalSteps int64   // the steps that this node took part in
	Loss       float32 // of the last of them
	// Duration covers the training loop, and StepsPerSecond the global steps in it.
	Duration       time.Duration
	StepsPerSecond float64
	Device         string
	// Model has the final weights. It is nil on a worker that is not the chief.
	Model *Trained
	// Test is the Model's score, or nil if there is no Model or no test data.
	Test *Score
}

// Train runs a job to its end. If ctx ends first, it writes a checkpoint, where
// the job has them, and returns the context's cause.
func Train(ctx context.Context, j Job) (result *Result, err error) {
	s := &setup{Job: j}
	defer func() {
		if err = cmp.Or(err, s.close()); err != nil {
			result = nil
		}
	}()
	if err := s.prepare(); err != nil {
		return nil, err
	}
	run := &Run{setup: s, updater: &local{task: &s.task, replica: s.replica}}
	if j.Cluster != nil {
		run.updater = j.Cluster.Connect(&s.task)
	}
	result, err = run.train(ctx)
	return result, run.updater.Close(ctx, err)
}

// A Run is a job in progress, as its hooks see it. Only they may use it.
type Run struct {
	setup   *setup
	updater job.Updater
	spec    job.Spec
	hooks   []Hook
	last    Step
	loss    float32
	final   *job.State
}

// LastStep is the global step at which the job is set to end.
func (r *Run) LastStep() int64 { return r.spec.Steps }

// Loss is that of one batch of this node's last step, before the update. It may
// have to wait for a GPU, so a hook should ask only when it will use the value.
func (r *Run) Loss() float32 { return r.loss }

// RequestStop ends the job on every node, once the batches under way are applied.
// The job then succeeds, with its outputs written.
func (r *Run) RequestStop() { r.updater.StopAt(0) }

// train is the one training loop. Local, async and sync training differ only in
// the updater, and everything else is a hook.
func (r *Run) train(ctx context.Context) (*Result, error) {
	var first int64
	var err error
	if r.spec, first, err = r.updater.Join(ctx); err != nil {
		return nil, err
	}
	if err := r.begin(ctx); err != nil {
		return nil, err
	}
	started := time.Now()
	for {
		batch, ok, err := r.updater.Next(ctx)
		if err != nil {
			return nil, err
		}
		if !ok {
			break
		}
		if err := r.step(ctx, batch); err != nil {
			return nil, err
		}
	}
	result := &Result{LocalSteps: r.last.Local, Loss: r.Loss(), Duration: time.Since(started), Device: r.setup.Device.Name()}
	if r.final, err = r.updater.Final(); err != nil {
		return nil, err
	}
	if result.GlobalStep = r.final.Step; r.final.Step > first {
		result.StepsPerSecond = float64(r.final.Step-first) / max(result.Duration, time.Nanosecond).Seconds()
	}
	if r.final.Values != nil {
		result.Model = newTrained(r.setup.forward, r.final.Weights(), r.setup.Device)
	}
	return result, r.end(result)
}

func (r *Run) step(ctx context.Context, batch int64) error {
	loss, err := r.setup.replica.Compute(batch)
	if err != nil {
		return err
	}
	if !floats.Finite(loss) {
		return fmt.Errorf("%w: the loss is %v at step %d; try a lower learning rate", job.ErrDiverged, loss, batch/int64(r.spec.Replicas)+1)
	}
	global, staleness, err := r.updater.Apply(ctx)
	if err != nil {
		return err
	}
	if global > 0 {
		r.last, r.loss = Step{Global: global, Local: r.last.Local + 1, Staleness: staleness}, loss
	}
	return r.afterBatch(global > 0)
}
