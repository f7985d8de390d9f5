package training

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/training/sparse"
)

// ErrDiverged is wrapped by errors about numbers that are not finite. It fails
// the whole job, whichever node meets it.
var ErrDiverged = errors.New("training diverged")

// ErrLost means that a run's progress is gone and cannot be restored.
var ErrLost = errors.New("a parameter server restarted and lost its weights, and there is no checkpoint to restore them from")

// ErrTablesGone means that a node has asked for rows after its job has ended.
var ErrTablesGone = errors.New("the job has ended, and only its chief has the tables now")

// A NodeError is one node's own trouble, such as its device, its data or its outputs.
// It ends that node, but not the job, even on the chief. Another chief can go on.
type NodeError struct{ error }

func (e NodeError) Unwrap() error { return e.error }

// OfNode marks an error as a NodeError, unless it is nil.
func OfNode(err error) error {
	if err == nil {
		return nil
	}
	return NodeError{err}
}

// An OtherDataError is the refusal of a node that describes its data differently from
// the chief. The chief's description may come from weights that only it can read.
type OtherDataError struct {
	Refusal     error
	Description string // the chief's
}

func (e OtherDataError) Error() string { return e.Refusal.Error() }

// A State is a run after Step updates, in which every earlier batch and no later
// one has been applied.
type State struct {
	Run  string // random, and kept by restores
	Spec Spec
	Step int64
	// Values holds the weights and then each of the optimizer's moments. Each of these
	// vectors has Spec.Weights values.
	Values []float32
	// Frozen holds the Frozen variables. It is shared, and must not be changed.
	Frozen []float32
	// Tables has a reader for each of the job's tables.
	Tables []sparse.Reader
}

// Vectors returns the parts of Values: the weights, and then each moment.
func (s *State) Vectors() [][]float32 {
	vectors := make([][]float32, 1+s.Spec.UpdateRule().Moments())
	for i := range vectors {
		vectors[i] = s.Values[i*s.Spec.Weights:][:s.Spec.Weights]
	}
	return vectors
}

// Weights returns the part of Values that is the model.
func (s *State) Weights() []float32 { return s.Values[:s.Spec.Weights] }

// Variables returns the values of every variable, in the order of the model's layout.
func (s *State) Variables() []float32 {
	if len(s.Frozen) == 0 {
		return s.Weights()
	}
	return slices.Concat(s.Weights(), s.Frozen)
}

// SetVariables gives the state a copy of every variable, and moments of zero.
func (s *State) SetVariables(variables []float32) {
	s.Values = make([]float32, s.Spec.StateLen())
	copy(s.Weights(), variables)
	s.Frozen = nil
	if s.Spec.Frozen > 0 {
		s.Frozen = slices.Clone(variables[s.Spec.Weights:])
	}
}

// A Role is what a node does.
type Role int

const (
	// Worker computes gradients.
	Worker Role = iota
	// Chief also starts the run and writes its outputs. A lone process is one.
	Chief
	// Evaluator only scores.
	Evaluator
)

// A Task is what the engine offers a cluster.
type Task struct {
	Spec       Spec
	Arithmetic string // The name of the device's kernels. It is empty for an evaluator.
	Log        *slog.Logger
	// Threads are the device's, which are idle while the Updater is called. They may be nil.
	Threads plan.Threaded
	// DataDescription is the encoded schema of the training data, or empty.
	DataDescription string
	// SpoolDir is the folder for temporary copies of the tables.
	SpoolDir string
	// SavesMoments says that the node writes checkpoints. Any other needs only the tables' values.
	SavesMoments bool

	// Resume is the chief's newest checkpoint when it started, without Values, or nil.
	Resume *State
	// Start gives the chief the newest checkpoint. If there is none it begins a
	// run of that id and Spec, or if progress was lost returns ErrLost.
	Start func(spec Spec, run string, lost bool) (*State, error)
	// Score reports on what an evaluator fetched: the weights, and then the frozen values.
	// It may call the Updater's LookUpRows.
	Score func(step int64, variables []float32) error
}

// A Work is a batch for the training loop to compute. With local steps it is a unit of
// several, which an Updater treats as one batch.
type Work struct {
	Batch int64
	// Step is the number of updates in the weights that the batch is computed from.
	Step int64
	// NewWeights says that the loop must Pull, because the device does not hold those weights.
	NewWeights bool
	// Frozen, unless it is nil, replaces the frozen values on the device. It comes with
	// the first work, and must not be changed.
	Frozen []float32
}

// Traffic is how a node has used the network so far. A lone process has none.
type Traffic struct {
	BytesSent, BytesReceived int64
	// Waited is the time that the loop has spent in Push and Commit, and in Next while
	// weights were arriving.
	Waited time.Duration
	// Collecting is the time that the last Next spent on fetching the final tables.
	Collecting time.Duration
}

// An Updater hands the training loop its batches and turns their gradients into
// weights, in this process or on parameter servers. For each batch the loop calls
// Next, Pull, Push and Commit, in that order. In a job with tables it also calls PullRows
// after Pull, and PushRows before Push. An Updater never calls the device.
type Updater interface {
	// Join waits until the run has weights, and returns its resolved Spec and step.
	Join(ctx context.Context) (Spec, int64, error)
	// Next waits for another batch. It returns false when the run has ended. If ctx
	// ends, a chief saves a checkpoint first.
	Next(ctx context.Context) (work Work, ok bool, err error)
	// Pull copies the weights for that work, if it has NewWeights.
	Pull(into []float32)
	// PullRows fills in the values of the rows that the work uses, which are listed for each
	// table. It returns false if the node has dropped the work. The loop then calls Next.
	PullRows(ctx context.Context, rows []sparse.Rows) (ok bool, err error)
	// PushRows gives the gradient by those rows, which must not change until Commit returns.
	PushRows(gradients []sparse.Rows)
	// Push starts a bucket of the batch's gradient on its way. first is the bucket's index in
	// the gradient. Buckets come from the end to the start, and must not change until Commit returns.
	Push(first int, bucket []float32)
	// Commit waits until the gradient counts. It returns the global step that the batch
	// counts for, or zero if this node is not to report it. Staleness is the number of
	// updates that were made between Pull and Commit.
	Commit(ctx context.Context) (step, staleness int64, err error)

	// LookUpRows fills in the values that some rows of a table have now. It is for
	// scoring, between batches.
	LookUpRows(ctx context.Context, table int, rows sparse.Rows) error
	// StopAt ends the run at that step, or as soon after it as it can.
	StopAt(step int64)
	// SaveWith has the chief pass the state to save at every multiple of every,
	// unless that is zero, and soon after each call of Checkpoint. Calls of save
	// never overlap, and the state is valid only during one.
	//
	// A cluster may miss those, as when its chief is away. It never misses a multiple of
	// barrierEvery, unless that is zero, because it waits there until save has returned.
	SaveWith(save func(*State) error, every, barrierEvery int64)
	Checkpoint() error
	Traffic() Traffic
	// Final returns the state in which the run ended. A worker gets no Values.
	Final() (*State, error)
	// Close ends this node's part, given the error that it ends with, if any. It
	// returns the error to report.
	Close(ctx context.Context, err error) error
}
