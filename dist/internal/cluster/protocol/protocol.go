package protocol

import (
	"errors"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/store"
)

// A shard accepts a hello of any version from Version to NewestVersion. A node says the
// first version that can describe its job, so that an old job still runs on old shards.
const (
	// Version changes only if older nodes can no longer take part.
	Version = 1
	// NewestVersion added segments, frozen values, tables, local steps and compression.
	NewestVersion = 2
)

const (
	// TickEvery is how often a driver should call Tick.
	TickEvery = 50 * time.Millisecond
	// MaxTick is the most that one tick counts for, so that a process that was paused
	// does not time its peers out on waking.
	MaxTick = 250 * time.Millisecond

	// heartbeatEvery is the longest that a shard stays silent on a session.
	heartbeatEvery = 250 * time.Millisecond
	// rejoinTime is long enough for a live node to dial again.
	rejoinTime = time.Second

	// maxDescription bounds a description of the data, so that it fits in a frame.
	maxDescription = 900 << 10
)

// These stand in for the number of a step.
const (
	never  = training.MaxSteps + 1 // No job reaches this step.
	newest = -1                    // A Pull asks for whatever step the shard is at.
	noStep = -2                    // There is no such step yet. This one is never sent.
)

// ErrInterrupted is how a Node or a Shard exits after Interrupt.
var ErrInterrupted = errors.New("interrupted")

// A Message is a frame and the vectors that follow it. Whoever is handed one
// must free it, or pass it on.
type Message struct {
	*pb.Frame
	Payload []*store.Vector
}

// Free releases the payload.
func (m Message) Free() { store.Release(m.Payload) }

// frozenShare returns the range of the job's frozen values that a shard holds. It may be empty.
func frozenShare(spec training.Spec, shard, shards int) (from, to int) {
	return spec.Frozen * shard / shards, spec.Frozen * (shard + 1) / shards
}

func frozenShareLen(spec training.Spec, shard, shards int) int {
	from, to := frozenShare(spec, shard, shards)
	return to - from
}

// stateVectors returns the number of vectors in a job's state, which is the weights and
// each of the optimizer's moments.
func stateVectors(spec training.Spec) int { return 1 + spec.UpdateRule().Moments() }
