package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
)

// A Result is how a job ended, as one node saw it.
type Result struct {
	GlobalStep int64
	LocalSteps int64   // the steps that this node took part in
	Loss       float32 // of the last of them
	// Duration covers the training loop, and StepsPerSecond the global steps in it. It leaves
	// out the fetching of any tables at the end, as it does their saving.
	Duration       time.Duration
	StepsPerSecond float64
	// ExamplesPerSecond counts the examples of those steps, over all workers.
	ExamplesPerSecond float64
	Spent             Spent
	// BytesSent and BytesReceived count this node's traffic with the parameter servers.
	BytesSent, BytesReceived int64
	Device                   string
	// BestStep is the step that scored best, on the chief of a job that keeps track of it.
	BestStep int64
	// Model has the final weights, or with Best.Patience the best. It is nil on a worker
	// that is not the chief.
	Model *Trained
	// Test is the Model's score, or nil if there is no Model or no test data.
	Test *Score
	// FullTest is the same score, with further figures.
	FullTest *FullScore
}

// Spent divides a Result's Duration.
type Spent struct {
	Data    time.Duration // choosing and reading batches
	Compute time.Duration // on the device, with the update in a lone process
	Network time.Duration // sending a gradient until every ps has answered, and receiving weights
	Waiting time.Duration // the rest: for other workers, checkpoints and hooks
}

// Train runs a job to its end. If ctx ends first, it writes a checkpoint, where
// the job has them, and returns the context's cause.
func Train(ctx context.Context, j Job) (result *Result, err error) {
	s := &setup{Job: j}
	defer func() {
		err = cmp.Or(err, s.close())
		if err != nil {
			result = nil
		}
	}()
	if err := s.prepare(); err != nil {
		return nil, err
	}
	run := &Run{setup: s}
	run.lookUpRows = func(table int, rows sparse.Rows) error { return run.updater.LookUpRows(ctx, table, rows) }
	s.task.Score = run.scoreLive
	if j.Cluster != nil {
		run.updater = j.Cluster.Connect(&s.task)
		run.variables = s.executor.Variables
	} else {
		lone := &local{task: &s.task}
		if s.executor.OwnsWeights() {
			lone.fused = s.executor
		}
		run.updater = lone
		run.variables = lone.variables
	}
	result, err = run.train(ctx)
	return result, run.updater.Close(ctx, err)
}

// A Run is a job in progress, as its hooks see it. Only they may use it.
type Run struct {
	setup   *setup
	updater training.Updater
	// variables returns a copy of the model's variables as this node has them.
	variables func() ([]float32, error)
	// lookUpRows reads a table as it is now. loan is set while a hook may do that.
	lookUpRows func(table int, rows sparse.Rows) error
	loan       *loan
	spec       training.Spec
	hooks      []Hook
	first      int64 // This node joined at this global step.
	last       Step
	final      *training.State
	started    time.Time // The loop began then.
	// updating is the time spent in PullRows, PushRows, Push and Commit.
	updating time.Duration
}

// FirstStep is the global step that the run had reached when this node joined it.
// On the chief it is zero for a new run.
func (r *Run) FirstStep() int64 { return r.first }

// LastStep is the global step at which the job is set to end.
func (r *Run) LastStep() int64 { return r.spec.Steps }

// Loss is that of this node's last batch, before the update. It may have to wait
// for a GPU, so a hook should ask only when it will use the value.
func (r *Run) Loss() float32 {
	if r.setup.executor == nil {
		return 0
	}
	return r.setup.executor.Loss()
}

// Spent divides the time since the training loop began. It is zero in a hook's Begin.
func (r *Run) Spent() Spent {
	if r.started.IsZero() {
		return Spent{}
	}
	return r.spent(time.Since(r.started))
}

// RequestStop ends the job on every node, once the batches under way are applied.
// The job then succeeds, with its outputs written.
func (r *Run) RequestStop() { r.updater.StopAt(0) }

// train is the one training loop. Local, async and sync training differ only in
// the updater, and everything else is a hook.
func (r *Run) train(ctx context.Context) (*Result, error) {
	var err error
	r.spec, r.first, err = r.updater.Join(ctx)
	if err != nil {
		return nil, err
	}
	if executor := r.setup.executor; executor != nil {
		executor.Spec = r.spec // The cluster may have resolved it.
	}
	if r.spec.WarmupSteps >= r.spec.Steps && r.setup.role == training.Chief {
		r.setup.Logger.Warn("the job ends within its warm-up, so it never reaches its learning rate")
	}
	if err := r.begin(ctx); err != nil {
		return nil, err
	}
	r.started = time.Now()
	for {
		work, ok, err := r.updater.Next(ctx)
		if err != nil {
			return nil, err
		}
		if !ok {
			break
		}
		if err := r.step(ctx, work); err != nil {
			return nil, err
		}
	}
	result, err := r.result()
	if err != nil {
		return nil, err
	}
	return result, r.end(result)
}

// step takes one batch, or one unit of local steps, through the device and the updater, and then runs the hooks.
func (r *Run) step(ctx context.Context, work training.Work) error {
	if err := r.pull(work); err != nil {
		return training.OfNode(err)
	}
	ok, err := r.pullRows(ctx, work.Batch)
	if !ok {
		return err
	}
	gaveUp, err := r.compute(ctx, work.Batch)
	if err != nil || gaveUp {
		return training.OfNode(err)
	}
	if err := r.push(); err != nil {
		return training.OfNode(err)
	}
	started := time.Now()
	global, staleness, err := r.updater.Commit(ctx)
	r.updating += time.Since(started)
	if err != nil {
		return err
	}
	if global > 0 {
		r.last = Step{Global: global, Local: r.last.Local + 1, Staleness: staleness}
	}
	return r.afterBatch(global > 0)
}

// pull gives the device whatever it lacks of the variables for some work.
func (r *Run) pull(work training.Work) error {
	executor := r.setup.executor
	if work.Frozen != nil {
		if err := executor.SetFrozen(work.Frozen); err != nil {
			return err
		}
	}
	if !work.NewWeights {
		return nil
	}
	return executor.SetWeights(work.Step, r.updater.Pull)
}

// compute runs a batch, or a unit of local steps. A unit may take long, so a node that is
// interrupted gives it up, and the updater's Next then ends the loop.
func (r *Run) compute(ctx context.Context, batch int64) (gaveUp bool, err error) {
	s := r.setup
	if s.LocalSteps == 0 {
		return false, r.computeBatch(batch)
	}
	// A cluster can take its last checkpoint only when the step under way is complete.
	mustFinish := s.Cluster != nil && s.folder != nil
	return s.executor.RunUnit(batch, func() bool { return !mustFinish && ctx.Err() != nil })
}

// computeBatch sends the early buckets of a gradient as soon as each is finished.
func (r *Run) computeBatch(batch int64) error {
	executor := r.setup.executor
	for i := range executor.EarlyBuckets() {
		first, bucket, err := executor.RunBucket(batch, i)
		if err != nil {
			return err
		}
		r.pushBucket(first, bucket)
	}
	return executor.Run(batch)
}

func (r *Run) pushBucket(first int, bucket []float32) {
	started := time.Now()
	r.updater.Push(first, bucket)
	r.updating += time.Since(started)
}

// push sends the rest of the gradient, unless the device has applied it already.
func (r *Run) push() error {
	if err := r.pushRows(); err != nil {
		return err
	}
	executor := r.setup.executor
	if executor.OwnsWeights() {
		return nil
	}
	gradient, err := executor.Gradient()
	if err != nil {
		return err
	}
	r.pushBucket(0, gradient)
	if r.setup.Cluster != nil && r.setup.LocalSteps == 0 {
		executor.Prefetch()
	}
	return nil
}

// result describes a loop that has ended.
func (r *Run) result() (*Result, error) {
	// A GPU finishes its queue for the loss, so that comes before the duration.
	result := &Result{LocalSteps: r.last.Local, Loss: r.Loss(), Device: r.setup.Device.Name()}
	traffic := r.updater.Traffic()
	result.Duration = time.Since(r.started) - traffic.Collecting
	result.Spent = r.spent(result.Duration)
	result.BytesSent = traffic.BytesSent
	result.BytesReceived = traffic.BytesReceived

	var err error
	r.final, err = r.updater.Final()
	if err != nil {
		return nil, err
	}
	result.GlobalStep = r.final.Step
	if steps := r.final.Step - r.first; steps > 0 {
		result.StepsPerSecond = float64(steps) / max(result.Duration, time.Nanosecond).Seconds()
		result.ExamplesPerSecond = result.StepsPerSecond * float64(r.spec.StepBatches()) * float64(r.setup.BatchSize)
	}
	if r.final.Values != nil {
		result.Model = newTrained(r.setup.forward, r.final.Variables(), r.final.Tables, r.setup.Device)
	}
	return result, nil
}

func (r *Run) spent(total time.Duration) Spent {
	var spent Spent
	if executor := r.setup.executor; executor != nil {
		spent.Data = executor.Feeding
		spent.Compute = executor.Computing
	}
	if r.setup.Cluster != nil {
		spent.Network = r.updater.Traffic().Waited
	} else if !r.setup.executor.OwnsWeights() || len(r.spec.Tables) > 0 {
		spent.Compute += r.updating
	}
	spent.Waiting = total - spent.Data - spent.Compute - spent.Network
	return spent
}
