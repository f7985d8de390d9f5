package protocol

import (
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
	"github.com/trainer/trainer/internal/training/store"
)

// NodeConfig describes a worker, chief or evaluator.
type NodeConfig struct {
	Role     training.Role
	Worker   int // Its index among the workers, or -1.
	Shards   int
	Replicas int   // The number of batches in a step, if Spec leaves that open.
	Started  int64 // When the process started, in Unix nanoseconds. The later of two chiefs wins.

	// These six are as in training.Task.
	Spec            training.Spec
	Arithmetic      string
	DataDescription string
	SavesMoments    bool
	Resume          *training.State
	Threads         plan.Threaded
	// NewSpool returns a place for a snapshot of a table, whose records have that many vectors.
	NewSpool func(table graph.Table, vectors int) (sparse.Appender, error)

	Timeout    time.Duration // How long to wait for an absent peer. Zero is for ever.
	StopGrace  time.Duration // How long an interrupted chief waits for its last checkpoint.
	ScoreEvery time.Duration // How often an evaluator scores the live weights. Zero is never.
}

// A Node is the state machine of everything that is not a parameter server.
// Whenever a session breaks or the generation changes it drops its work and all
// its sessions, and joins again. ps 0 then leases that work anew.
type Node struct {
	config   NodeConfig
	state    nodeState
	loop     loopStage
	now      time.Duration    // The sum of all ticks.
	sessions []session        // One for each shard.
	pools    []store.Pool     // One for each shard.
	shares   []training.Share // One for each shard.
	split    rowSplit         // It is of the rows that were sent last.
	counting []int32          // firstPlaces keeps its numbers here.
	actions  []Action         // What the driver has yet to be told.

	// These outlive a generation.
	job         knownJob
	frozen      frozenCopy
	checkpoints checkpoints
	absence     absence
	pull        *rowPull // It is nil unless the driver is waiting for rows.
	scoreDue    time.Duration
	interrupt   interrupt
	departure   departure

	// These are dropped whenever the node joins again.
	generation    uint64 // It is 0 until the node has joined one.
	generationRun string // The run that the generation belongs to.
	proposed      uint64 // The generation that an initializing chief has sent to the shards.
	loading       loading
	work          work
	snapshot      *snapshot       // It is nil unless one is being fetched.
	final         *training.State // An evaluator keeps this until the chief releases the shards.
}

// knownJob is what a node knows of its job. It tells each shard in its hello.
type knownJob struct {
	spec        training.Spec
	run         string // It is empty until the node has started a run, or seen one make progress.
	hasProgress bool   // The node has seen the run past step 0.
	latestStep  int64  // The highest step that the node has heard of in this generation.
	stopStep    int64  // The step at which the training loop wants the job to end, or never.
}

// A loopStage is how far the training loop has come. Unlike the node's state, it never goes back.
type loopStage int

const (
	loopAwaitingJoin loopStage = iota
	loopPreparing              // The node has emitted Joined, and the loop runs its first hooks.
	loopRunning                // The driver has called Begin.
)

// NewNode returns a node whose first actions dial every shard.
func NewNode(config NodeConfig) *Node {
	n := &Node{
		config:   config,
		sessions: make([]session, config.Shards),
		pools:    make([]store.Pool, config.Shards),
		split:    newRowSplit(config.Shards, len(config.Spec.Tables)),
		job:      knownJob{spec: config.Spec, stopStep: never},
	}
	for shard := range config.Shards {
		n.shares = append(n.shares, config.Spec.Share(shard, config.Shards))
	}
	if config.Resume != nil {
		n.job.run = config.Resume.Run
		n.checkpoints.newest = &pb.At{Step: config.Resume.Step}
	}
	n.becomeJoining()
	return n
}

// Actions returns what the driver must do, in order. Call it after every other
// method, until it returns nothing.
func (n *Node) Actions() []Action {
	n.advance()
	actions := n.actions
	n.actions = nil
	return actions
}

func (n *Node) emit(action Action) { n.actions = append(n.actions, action) }

// Tick says that time has passed.
func (n *Node) Tick(elapsed time.Duration) {
	n.now += min(elapsed, MaxTick)
	if n.state.active() {
		n.checkForAbsentPeer()
	}
}

// Begin lets the node take batches, once the training loop is ready for them.
func (n *Node) Begin() {
	n.loop = loopRunning
	if n.state == nodeJoined {
		n.becomeTraining()
	}
}

// StopAt asks ps 0 to end the job at that step.
func (n *Node) StopAt(step int64) {
	n.job.stopStep = min(n.job.stopStep, max(step, 0))
	if n.state == nodeTraining {
		n.send(0, &pb.Frame{Stop: &pb.At{Step: n.job.stopStep}})
	}
}

// noteStep records that the generation has reached a step.
func (n *Node) noteStep(step int64) {
	n.job.latestStep = max(n.job.latestStep, step)
	if step > 0 {
		n.job.hasProgress = true
		n.job.run = n.generationRun
	}
}

// announce emits Joined, unless the node has done so before.
func (n *Node) announce(step int64, arithmetic string) {
	if n.loop != loopAwaitingJoin {
		return
	}
	n.loop = loopPreparing
	n.emit(Joined{Spec: n.job.spec.Resolve(n.config.Replicas), Step: step, Arithmetic: arithmetic})
}

func (n *Node) isChief() bool { return n.config.Role == training.Chief }

func (n *Node) isEvaluator() bool { return n.config.Role == training.Evaluator }
