package protocol

import (
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/store"
)

// An Action is something that a Node asks of its driver. It has one of the types in this file.
type Action any

// Dial asks for a new session with a shard, in place of any that the node has. The
// driver tries until it can call Opened, and passes on nothing more from the old session.
type Dial struct{ Shard int }

// Send asks for a message to be sent on the shard's session.
type Send struct {
	Shard int
	Message
}

// Start asks for a call of training.Task.Start. The driver must answer with Started or
// Leave before it gives the node any other event.
type Start struct {
	Spec training.Spec
	Run  string // It is empty if neither this node nor a shard knows of a run.
	Lost bool   // The run had made progress, so it must not start afresh.
}

// Joined says that the run has weights. It comes once, and the driver then calls Begin.
type Joined struct {
	Spec       training.Spec
	Step       int64
	Arithmetic string // The name of the chief's kernels.
}

// Compute answers Want, and asks for calls of Push.
type Compute struct {
	Batch int64
	// Weights has a vector for each shard, which the driver must give to Assemble. It is nil
	// if the weights of the last Compute are still the right ones.
	Weights []*store.Vector
	// Step is the number of updates in ps 0's share of Weights.
	Step int64
	// Frozen holds the frozen values in the first Compute of a generation, and is nil after it.
	Frozen []float32
}

// Pulled answers PullRows and LookUpRows. Unless it is OK, the node has dropped the request.
type Pulled struct{ OK bool }

// Applied answers a gradient's last Push.
type Applied struct {
	// Step is the global step that the batch counts for, or zero if this node is not to report it.
	Step int64
	// Staleness is the number of updates that ps 0 made between sending the weights and
	// applying the gradient.
	Staleness int64
}

// Save asks for a checkpoint to be written, and then for a call of Saved. The state's tables
// are released then.
type Save struct{ State *training.State }

// Missed says that training went on before the state at Step could be copied.
// The node tries again.
type Missed struct{ Step int64 }

// Unsaved says that an interrupted chief is leaving without its last checkpoint.
type Unsaved struct{}

// Score gives an evaluator the live weights, followed by the frozen values.
type Score struct {
	Step      int64
	Variables []float32
}

// Finished says that the run has ended. The driver writes its outputs and calls Leave.
type Finished struct{ State *training.State }

// Waiting asks the driver to tell the user which peer is absent.
type Waiting struct {
	Shard int // It may be TheChief.
}

// Exit is the last action.
type Exit struct{ Err error }

// TheChief stands in for a shard's index.
const TheChief = -1
