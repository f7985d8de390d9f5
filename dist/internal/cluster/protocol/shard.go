package protocol

import (
	"slices"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/store"
)

// ShardConfig describes one parameter server.
type ShardConfig struct {
	Index int
	Count int // The number of shards. If it is zero, the shard learns it from the nodes.
	// Workers is the number of listed workers. The shard waits to tell each of the job's end.
	Workers int

	Timeout      time.Duration // How long to wait for a chief that has left. Zero is for ever.
	FirstTimeout time.Duration // How long to wait for the first chief. Zero is for ever.
	StopGrace    time.Duration // The longest that nodes can delay the shard's exit.

	// Fits returns an error unless the server has room for that many more bytes.
	Fits func(bytes int) error
	Pool *store.Pool
	// Threads, unless it is nil, does a large shard's arithmetic in the background. The driver
	// must then Await each part of a vector before it sends it.
	Threads plan.Threaded
}

// A Shard is the state machine of a parameter server.
type Shard struct {
	config ShardConfig
	count  int // The number of shards.
	state  shardState
	now    time.Duration // The sum of all ticks.

	peers         []*peer
	outputs       []Output // What the driver has yet to send.
	statusChanged bool     // Every peer is to be sent a new Status.
	chief         chiefRecord

	// generation is nil until the first Init.
	generation *shardGeneration
	// lostJob is the job of a node that has seen progress which this empty shard does not hold.
	lostJob *training.Spec
	// roomCheckedUpTo is how many bytes the tables may take before memory is checked again.
	roomCheckedUpTo int

	outcome  outcome
	linger   linger
	shutdown shutdown
}

// A shardGeneration is all that an Init replaces.
type shardGeneration struct {
	id              uint64
	run             string
	arithmetic      string
	dataDescription string

	store *store.Store
	// tables is nil once a chief has begun to load those of another generation.
	tables *store.Tables
	frozen *store.Vector // It is nil if the job has no frozen values.

	applied    int64 // The number of gradients that counted.
	duplicates int64 // The number that were dropped, because another node's came first.

	// Only ps 0 has the rest.
	leases       *leaseTable
	heldAt       time.Duration // When the shard last became shardHolding.
	checkpoint   *pb.At        // The chief's newest, or nil.
	checkpointAt time.Duration // When the chief reported it.
}

// chiefRecord is what a shard knows of the chief.
type chiefRecord struct {
	peer     *peer // It is nil while no chief is connected.
	everSeen bool
	// activeAt is the last time that a chief was connected, or that any node pushed a gradient.
	activeAt time.Duration
}

// NewShard returns a shard with no weights.
func NewShard(config ShardConfig) *Shard {
	return &Shard{
		config: config,
		count:  config.Count,
		state:  shardEmpty,
		linger: linger{workersSeen: map[int32]bool{}},
	}
}

// Tick says that time has passed.
func (s *Shard) Tick(elapsed time.Duration) {
	s.now += min(elapsed, MaxTick)
	if s.chief.peer != nil {
		s.chief.activeAt = s.now
	}
	s.tickSessions()
	s.advance()
}

// Outputs returns what to send, in order. Call it after every other method.
func (s *Shard) Outputs() []Output {
	s.advance()
	for _, p := range s.peers {
		if s.statusChanged && p.accepted() {
			p.nextFrame().Status = s.statusFor(p.spec)
		}
		s.flush(p)
	}
	s.statusChanged = false
	outputs := s.outputs
	s.outputs = nil
	return outputs
}

// statusFor returns the status as a node of that job is to see it.
func (s *Shard) statusFor(spec training.Spec) *pb.Status {
	status := &pb.Status{
		Phase:          s.state.phase(),
		Reason:         s.outcome.failure,
		Step:           s.globalStep(),
		ChiefPresent:   s.chief.peer != nil,
		Stopping:       s.shutdown.requested,
		TakesBackwards: true,
	}
	g := s.generation
	if g == nil {
		status.Lost = s.lostJob != nil && spec.Differs(*s.lostJob, "") == nil
		return status
	}
	status.Generation = g.id
	status.Run = g.run
	status.Arithmetic = g.arithmetic
	status.Job = encodeSpec(g.store.Spec())
	status.Ended = g.ended()
	status.EvaluatorPending = status.Ended && slices.ContainsFunc(s.peers, (*peer).awaitsFinalState)
	return status
}

// ended reports whether every batch of the job is complete. Only ps 0 ever knows that.
func (g *shardGeneration) ended() bool {
	return g.leases != nil && g.leases.completeUpTo(g.leases.end)
}

// leases returns nil unless this is ps 0 and it has weights.
func (s *Shard) leases() *leaseTable {
	if s.generation == nil {
		return nil
	}
	return s.generation.leases
}

// globalStep returns the number of updates so far. A shard that was released while it
// was empty takes the chief's word.
func (s *Shard) globalStep() int64 {
	if s.generation == nil {
		return s.outcome.finalStep
	}
	return s.generation.store.Step()
}

// frozenLen returns how many of a job's frozen values this shard holds.
func (s *Shard) frozenLen(spec training.Spec) int {
	return frozenShareLen(spec, s.config.Index, s.count)
}
