// Package engine trains a Gorgonia model on a CPU or a GPU, and uses the result.
//
// A [Model] builds a graph, gorgonia.Grad derives its backward pass, and the
// engine compiles both once into a list of kernels. [Train] runs a [Job] in this
// process, and package dist runs the same Job on a cluster.
package engine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/job"
	"github.com/trainer/trainer/kernels"
)

// A Model builds the graph of a batch x and its targets y, whose shapes are the
// data's with the batch size in front, and returns its output and scalar loss. If
// the data has several inputs, x is the first, and net.Input gives any by its name.
//
// It may use the layers of net, stock Gorgonia ops, or both. Every other variable
// that the loss depends on is a weight, and needs a name and a starting value.
// The engine calls it more than once, with different batch sizes. It must not
// itself call the engine.
type Model func(net *nn.Net, x, y *gorgonia.Node) (output, loss *gorgonia.Node, err error)

// A Job is a model to train, and how. Model, Data.Train, BatchSize, the learning
// rate and one of Steps and Epochs are required.
type Job struct {
	Model     Model
	Data      datasets.Data
	Optimizer optim.Optimizer
	// Groups give some variables another learning rate or weight decay.
	Groups []optim.Group
	// Freeze names variables that keep their starting values. In a name, * stands for
	// any text, as in "layers.0.*". Each must match some variable. One that starts with !
	// takes back what those before it chose.
	Freeze []string

	// Precision trades the last bits of the operands of products for speed.
	Precision Precision
	// Augment changes the training pictures at random.
	Augment Augmentation

	BatchSize int
	// Steps is the last global step. A step is one update of the weights.
	Steps int64
	// Epochs gives the length in passes over the data instead, rounded up to a step.
	Epochs float64
	// Seed decides the starting weights, the order of examples and dropout.
	Seed uint64

	// Sync makes each step the average of Replicas batches, in a fixed order, so
	// that one process and any cluster end with the same bits.
	Sync bool
	// Replicas, if set, implies Sync. It defaults to the checkpoint's, else to the
	// number of trainers that a cluster lists, else to 1.
	Replicas int
	// LocalSteps, if set, implies Sync. Each of a step's Replicas then trains by itself on
	// that many batches, so a cluster exchanges weights that much less often. The step
	// applies their average change with Nesterov momentum.
	LocalSteps int
	// OuterRate and OuterMomentum belong to that update. The rate defaults to 1, and the
	// momentum to a value that suits the number of Replicas.
	OuterRate     float64
	OuterMomentum *float64
	// Compression rounds gradients and updates, so that a cluster sends fewer bytes both
	// ways. A lone process rounds them too, so that it ends with the same bits.
	Compression optim.Compression

	// Device defaults to the CPU, on every core.
	Device kernels.Device
	// Init and Save name safetensors files for the starting and final weights. Init
	// may also be a folder of checkpoints, of which the newest is taken.
	Init, Save string
	// InitSkip has patterns, like Freeze, for the tensors of Init that are not loaded and the
	// variables that start from the seed instead. A new last layer is the usual case.
	InitSkip    []string
	Checkpoints Checkpoints
	// Best stops the job early, or saves the weights that scored best.
	Best Best
	// Hooks run in order, after the engine's own.
	Hooks []Hook
	// Logger defaults to slog.Default.
	Logger *slog.Logger

	// Cluster is set by package dist. Leave it nil.
	Cluster job.Cluster
}

// Checkpoints says where and when the chief saves a run's state. With a Dir it
// always does at the start, at the end and when its context ends, and the same
// Job resumes from the newest.
type Checkpoints struct {
	Dir      string
	Steps    int64         // also at each multiple of this step, unless zero
	Interval time.Duration // also this long after the last, unless zero
}

func (j *Job) check() error {
	switch {
	case j.Model == nil || j.Data.Train == nil:
		return errors.New("a job needs a Model and Data.Train")
	case j.BatchSize < 1:
		return fmt.Errorf("the batch size must be at least 1, not %d", j.BatchSize)
	case j.Steps < 0 || !(j.Epochs >= 0) || (j.Steps > 0) == (j.Epochs > 0):
		return fmt.Errorf("exactly one of Steps and Epochs must be above 0, but they are %d and %g", j.Steps, j.Epochs)
	case j.Checkpoints.Steps < 0 || j.Checkpoints.Interval < 0:
		return errors.New("a checkpoint interval cannot be negative")
	case j.OuterMomentum != nil && *j.OuterMomentum < 0:
		return fmt.Errorf("the outer momentum cannot be negative, as %g is", *j.OuterMomentum)
	case j.LocalSteps == 0 && (j.OuterRate != 0 || j.OuterMomentum != nil):
		return errors.New("OuterRate and OuterMomentum need LocalSteps")
	}
	return cmp.Or(j.Best.check(j.Data), j.Optimizer.Check())
}
