package protocol

import (
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
)

// checkpoints is the chief's side of a checkpoint, which takes these steps:
//
//  1. The chief names a step, the cut, at which ps 0 stops leasing batches.
//  2. When every earlier batch is complete, ps 0 answers Held.
//  3. The chief sends Fetch, and each shard copies its state and answers Copied.
//  4. The chief names the next cut, which lets training go on.
//  5. The copies arrive, and the chief saves them.
//
// Every worker waits from step 2 to step 4. Those messages share a stream with
// gradients and weights, so the chief keeps its streams clear meanwhile.
//
// The next checkpoint can reach step 2 while this one is still in step 5. So the cut,
// the snapshot and the writing each have a state of their own.
type checkpoints struct {
	enabled bool
	every   int64 // The number of steps between checkpoints, or 0.
	// barrierEvery is the number of steps between checkpoints that must not be missed, or 0.
	barrierEvery int64
	wanted       bool   // One is due as soon as possible.
	newest       *pb.At // The newest on disk.

	cut         cutState
	requestedAt time.Duration // When the cut became cutRequested.
	heldStep    int64         // Where ps 0 waits, while the cut is cutHeld.

	saving       bool // The node has emitted Save, and waits for Saved.
	savingStep   int64
	savingTables []sparse.Reader
}

// A cutState is what the chief expects of ps 0.
type cutState int

const (
	cutScheduled cutState = iota // ps 0 will hold at the next multiple of every, if there is one.
	cutRequested                 // ps 0 will hold as soon as it can.
	cutHeld                      // ps 0 is holding, and waits for the chief.
)

// SaveEvery turns checkpoints on, before Begin. With zero steps, the only checkpoints
// are those that are asked for.
func (n *Node) SaveEvery(steps int64) {
	n.checkpoints.enabled = true
	n.checkpoints.every = steps
}

// BarrierEvery also asks for a Save at each multiple of steps, before Begin. Training
// does not pass such a step until the Save is answered, even if the chief dies meanwhile.
func (n *Node) BarrierEvery(steps int64) { n.checkpoints.barrierEvery = steps }

// Checkpoint asks for a Save as soon as possible.
func (n *Node) Checkpoint() { n.checkpoints.wanted = n.checkpoints.enabled }

func (n *Node) save(state *training.State) {
	n.checkpoints.saving = true
	n.checkpoints.savingStep = state.Step
	n.checkpoints.savingTables = state.Tables
	n.emit(Save{State: state})
}

// Saved answers Save. If that failed, call Leave first.
func (n *Node) Saved() {
	c := &n.checkpoints
	c.saving = false
	sparse.Release(c.savingTables)
	c.savingTables = nil
	c.newest = &pb.At{Step: c.savingStep}
	if n.state == nodeTraining {
		n.send(0, &pb.Frame{Saved: c.newest, Barrier: n.barrier()})
	}
}

// nextMultiple returns the first multiple after a step, or never if every is zero.
func nextMultiple(step, every int64) int64 {
	if every == 0 {
		return never
	}
	lastMultiple := step - step%every
	interval := min(every, never) // The sum must not overflow.
	return min(lastMultiple+interval, never)
}

// nextCut returns the next step at which a checkpoint is due by the count of steps.
func (n *Node) nextCut() *pb.At {
	step := n.job.latestStep
	return &pb.At{Step: min(nextMultiple(step, n.checkpoints.every), nextMultiple(step, n.checkpoints.barrierEvery))}
}

// barrier returns the first step that must be saved and has not been, or nil if the job has none.
func (n *Node) barrier() *pb.At {
	c := &n.checkpoints
	switch {
	case c.barrierEvery == 0:
		return nil
	case c.newest == nil:
		return &pb.At{} // A new chief does not know what was saved, so it starts with a Save.
	}
	return &pb.At{Step: nextMultiple(c.newest.Step, c.barrierEvery)}
}

// requestCut asks ps 0 to hold at the first step that it can. It does so between
// two batches, when no gradient is ahead of the request.
func (n *Node) requestCut() {
	c := &n.checkpoints
	if c.cut != cutScheduled || n.work.state != batchNone {
		return
	}
	c.cut = cutRequested
	c.requestedAt = n.now
	n.send(0, &pb.Frame{Cut: &pb.At{}})
}

// resumeTraining ends the hold, once every shard has answered a Fetch. If ps 0 had
// stopped waiting, the chief says so and tries again.
func (n *Node) resumeTraining() {
	n.send(0, &pb.Frame{Cut: n.nextCut()})
	if n.snapshot.missed {
		n.checkpoints.wanted = true
		n.emit(Missed{Step: n.snapshot.state.Step})
	}
}

// pausedForCut reports whether the node should start no batch, because its gradient
// would hold up a checkpoint for which every worker waits.
func (n *Node) pausedForCut() bool {
	c := &n.checkpoints
	if c.cut == cutHeld || n.snapshot.awaitsCopies() || n.hurriesFetch() {
		return true
	}
	// An interrupted chief leaves once the file is written, so later steps would not be in it.
	if n.interrupt.received && c.saving {
		return true
	}
	// A cut usually needs this node's batch. But if faster workers did its last one,
	// they will most likely do this one too, as soon as its lease expires.
	return c.cut == cutRequested && n.work.wasDuplicate && n.now-c.requestedAt < 2*minLease
}

// checkpointPending reports whether the chief still needs the shards for a checkpoint.
func (n *Node) checkpointPending() bool { return n.checkpoints.wanted || n.snapshot != nil }

// letStoppingShardsExit tells interrupted shards that they may go. A chief does that
// once it has their state for a checkpoint, or at once if it cannot get it.
func (n *Node) letStoppingShardsExit() {
	canCheckpoint := n.loop == loopRunning && n.state.inGeneration()
	if !n.isChief() || canCheckpoint && n.checkpointPending() {
		return
	}
	for shard := range n.sessions {
		session := &n.sessions[shard]
		if session.status.GetStopping() && !session.exitAllowed {
			session.exitAllowed = true
			n.send(shard, &pb.Frame{Excused: true})
		}
	}
}
