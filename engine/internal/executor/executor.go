// Package executor runs a traced model on a device. It turns the number of a batch into
// a loss and a gradient. It can also apply the update there.
package executor

import (
	"errors"
	"fmt"
	"time"

	"github.com/trainer/trainer/engine/internal/augment"
	"github.com/trainer/trainer/engine/internal/feed"
	"github.com/trainer/trainer/engine/internal/lookup"
	"github.com/trainer/trainer/engine/internal/sampler"
	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/compiler/trace"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/memory"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/kernels"
)

// Config is what an Executor is made from.
type Config struct {
	Model  *trace.Traced
	Data   *feed.Data
	Batch  int
	Seed   uint64
	Device kernels.Device
	// Precision is that of every product in a step.
	Precision plan.Precision
	// Augment changes each batch on the host.
	Augment augment.Settings
	// Spec is the job. It must be resolved before a batch is run.
	Spec training.Spec
	// Fused says that the device updates the weights itself. That suits a lone process, and any
	// job with local steps.
	Fused bool
	// Overlaps says that the gradient is wanted in buckets, so that it can be sent while the
	// backward pass goes on. It makes no difference to a Fused executor.
	Overlaps bool
}

// An Executor allocates nothing once it is loaded.
type Executor struct {
	Config
	// Fallbacks say how Load had to settle for a slower way, and why.
	Fallbacks []error
	// Feeding and Computing are the time spent so far on reading batches, and on the device.
	Feeding, Computing time.Duration

	program plan.Program
	queued  bool // The device works while the host goes on.
	memory  buffers
	stages  stages
	args    plan.Args
	monitor monitor

	overlapping plan.Overlapping     // It is nil unless the program can copy while it computes.
	downloading map[plan.Buffer]bool // These copies have been started, and not yet taken.
	begun       bool                 // RunBucket has given the device all the stages of the next batch.

	order     sampler.Sampler
	table     *plan.Table // It is set if the device gathers batches itself.
	reader    *feed.Reader
	augmenter *augment.Augmenter
	limits    []compile.IndexLimits // There is one for each field.
	host      feed.Batch            // This is where the reader writes for the device.
	tables    *lookup.Tables
	loaded    int64 // This batch is on the device, or it is noBatch.

	gap    int64 // The numbers of the last two batches were this far apart.
	steady bool  // So were the two before.
}

const noBatch = -1

// Load compiles the model and puts it on the device.
func Load(config Config) (*Executor, error) {
	e := &Executor{
		Config: config,
		order:  config.Data.Order(config.Seed),
		table:  config.Data.Table(),
		host:   make(feed.Batch, len(config.Data.Fields)),
		loaded: noBatch,

		downloading: map[plan.Buffer]bool{},
	}
	if config.Augment.Any() {
		e.table = nil
	}
	e.augmenter = augment.New(config.Augment, config.Data.Inputs())
	_, e.queued = config.Device.(plan.Queued)
	err := e.load()
	if errors.Is(err, memory.ErrTooBig) && e.table != nil {
		// The model may fit if the data stays on the host.
		e.table = nil
		e.Fallbacks = append(e.Fallbacks, fmt.Errorf("the data stays on the host, which is slower: %w", err))
		err = e.load()
	}
	if err != nil {
		return nil, err
	}
	if program, ok := e.program.(plan.Selective); ok && program.Fallback() != nil {
		e.Fallbacks = append(e.Fallbacks, program.Fallback())
	}
	e.args.Rows = make([]int32, config.Batch)
	e.reader = feed.NewReader(config.Data, config.Seed, config.Batch)
	e.overlapping, _ = e.program.(plan.Overlapping)
	if err := e.overlapUploads(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	if err := plan.Write(e.program, e.memory.status, make([]float32, statusLen)); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Arithmetic names the kernels that this model uses on its device.
func (e *Executor) Arithmetic() string {
	var arithmetic string
	if program, ok := e.program.(plan.Selective); ok {
		// The device is not asked, because a GPU would load cuBLAS to answer.
		arithmetic = program.Arithmetic()
	} else {
		arithmetic = e.Device.Arithmetic()
	}
	if e.Precision != plan.Float32 {
		arithmetic += ", in " + e.Precision.String()
	}
	return arithmetic
}

// OwnsWeights reports whether the device's weights are the run's own, so that no store is needed.
func (e *Executor) OwnsWeights() bool { return e.Fused && e.Spec.LocalSteps == 0 }

// Threads returns the device's threads, or nil if it does not run on the host's cores.
func (e *Executor) Threads() plan.Threaded {
	threads, _ := e.program.(plan.Threaded)
	return threads
}

// Close frees the device's memory.
func (e *Executor) Close() error {
	e.reader.Close()
	return e.program.Close()
}

// Run passes a batch forward and backward. If the executor is Fused, it then updates the weights.
func (e *Executor) Run(batch int64) error {
	if err := e.supply(batch); err != nil {
		return err
	}
	gap := batch - e.monitor.batch
	e.steady = gap == e.gap && gap > 0
	e.gap = gap
	if e.steady {
		e.reader.Start(batch + gap)
	}
	if !e.begun {
		if err := e.compute(batch); err != nil {
			return err
		}
	}
	e.begun = false
	// The host runs ahead of a GPU only if every gradient stays there. It also waits for the
	// first batch, which tells a fault of the job from one of the learning rate.
	due := e.monitor.count(batch)
	mayRunAhead := e.queued && e.Fused && len(e.memory.results) == 0 && e.monitor.updated
	if due || !mayRunAhead {
		e.Loss()
	}
	return e.monitor.err
}

// spend adds the time since a start to a total.
func spend(total *time.Duration, start time.Time) { *total += time.Since(start) }

func (e *Executor) runStage(stage int) error {
	defer spend(&e.Computing, time.Now())
	return e.program.Run(stage, &e.args)
}

// compute gives the device the rest of a batch's work, and asks for its results.
func (e *Executor) compute(batch int64) error {
	defer spend(&e.Computing, time.Now())
	if e.Fused {
		e.monitor.updated = batch >= e.Spec.StepBatches() || batch%e.Spec.UnitBatches() > 0
	}
	var err error
	switch {
	case e.sumsReplicas():
		err = e.runReplica(batch)
	case e.Fused:
		err = e.runUpdates(batch)
	default:
		err = e.program.Run(e.stages.compute, &e.args)
	}
	if err != nil {
		return err
	}
	return e.startDownloads(e.memory.results...)
}

// runUpdates runs the stages of the device's update that has that number.
func (e *Executor) runUpdates(number int64) error {
	for _, update := range e.stages.updates {
		e.args.Update = e.Spec.DeviceCoefficients(update.Segment, number)
		if err := e.program.Run(update.stage, &e.args); err != nil {
			return err
		}
	}
	return nil
}
