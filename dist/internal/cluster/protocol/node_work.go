package protocol

import (
	"slices"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training/store"
)

// work is a node's part in training: its leases, the weights for them, and the batch
// that is under way.
type work struct {
	wanted bool    // The training loop is waiting for a batch.
	leases []int64 // The batches that the node has yet to start, in order.
	done   []int64 // The batches that every shard has, of which ps 0 has yet to be told.
	shards []shardWork

	state batchState
	batch int64 // The batch under way, or the last one.
	// countsFor is the step that the node will report for the batch, or 0.
	countsFor int64
	// lastReported keeps a node that does several batches of a step from reporting it twice.
	lastReported int64
	// wasDuplicate says that another node's gradient for the last batch reached ps 0 first.
	wasDuplicate bool

	// These describe the weights that the training loop has.
	loadedFor  int64 // The step that they were pulled for: a number in sync mode, newest or noStep.
	loadedStep int64 // The number of updates in ps 0's share of them.
}

// A batchState is how far the batch under way has come.
type batchState int

const (
	batchNone      batchState = iota
	batchComputing            // The node has emitted Compute, and waits for Push.
	batchPushing              // Push has had some of the gradient's buckets.
	batchPushed               // The gradient has been sent, and some shard has yet to acknowledge it.
)

// shardWork is what a node has from one shard, and what it waits for.
type shardWork struct {
	weights     *store.Vector // It is nil once they have been used or dropped.
	step        int64         // The step of the last weights that came.
	askedFor    int64         // The step whose weights are on their way: a number, newest or noStep.
	awaitingAck bool
	// With compression, base is the last weights that came. The shard sends changes to them.
	base *store.Vector
	// gradient is the shard's share of the one that is being pushed.
	gradient *store.Vector
}

// dropWork forgets the leases. A training loop that waits for its gradient to count is let go.
func (n *Node) dropWork() {
	if n.work.state == batchPushed {
		n.emitApplied()
	}
	n.dropPull()
	n.dropGradient()
	n.dropWeights()
	for _, shard := range n.work.shards {
		shard.base.Release()
	}
	n.work = work{
		wanted:    n.work.wanted,
		shards:    slices.Repeat([]shardWork{{askedFor: noStep}}, n.config.Shards),
		loadedFor: noStep,
	}
}

func (n *Node) emitApplied() {
	w := &n.work
	n.emit(Applied{Step: w.countsFor, Staleness: max(0, w.countsFor-1-w.loadedStep)})
}

// Want asks for a Compute.
func (n *Node) Want() { n.work.wanted = true }

// stepNeededBy returns the step whose weights a batch is computed from.
func (n *Node) stepNeededBy(batch int64) int64 {
	if !n.job.spec.Sync {
		return newest
	}
	return batch / int64(n.job.spec.Replicas)
}

func (n *Node) receiveWork(shard int, m Message) {
	if shard == 0 {
		n.receiveLeases(m.Leases)
	}
	if m.Weights != nil {
		if err := n.receiveWeights(shard, m); err != nil {
			n.becomeLeaving(err, "")
			return
		}
	}
	if m.Ack != nil && n.work.state == batchPushed && m.Ack.Batch == n.work.batch {
		n.receiveAck(shard, m.Ack)
	}
}

func (n *Node) receiveLeases(batches []int64) {
	for _, batch := range batches {
		if batch >= 0 {
			n.work.leases = append(n.work.leases, batch)
		}
	}
	slices.Sort(n.work.leases)
}

func (n *Node) receiveAck(shard int, ack *pb.Ack) {
	w := &n.work
	w.shards[shard].awaitingAck = false
	if shard == 0 {
		w.wasDuplicate = ack.Step == 0
		if ack.Step > w.lastReported {
			w.countsFor = ack.Step
			w.lastReported = ack.Step
			n.noteStep(ack.Step)
		}
	}
	if slices.ContainsFunc(w.shards, func(s shardWork) bool { return s.awaitingAck }) {
		return
	}
	w.state = batchNone
	w.done = append(w.done, w.batch)
	if n.job.spec.LocalSteps > 0 {
		// The next gradient is a whole unit away, and by then this unit's lease would be expiring.
		n.reportDone()
	}
	n.emitApplied()
}

// advanceWork starts the next batch, if the node can.
func (n *Node) advanceWork() {
	w := &n.work
	if w.state != batchNone || n.isEvaluator() {
		return
	}
	if n.job.spec.Sync {
		n.skipCompletedLeases()
	}
	if len(w.leases) == 0 {
		n.awaitLease()
		return
	}
	if n.pausedForCut() {
		return
	}
	step := n.stepNeededBy(w.leases[0])
	alreadyLoaded := n.job.spec.Sync && w.loadedFor == step
	if !alreadyLoaded && !n.pullWeights(step) {
		return
	}
	if !w.wanted {
		return
	}

	compute := Compute{Batch: w.leases[0], Frozen: n.handOverFrozen()}
	if !alreadyLoaded {
		w.loadedFor = step
		w.loadedStep = w.shards[0].step
		compute.Weights = n.takeWeights()
		compute.Step = w.loadedStep
	}
	w.wanted = false
	w.leases = w.leases[1:]
	w.state = batchComputing
	w.batch = compute.Batch
	n.emit(compute)
}

// skipCompletedLeases drops the batches that other nodes have done. In sync mode shards
// are never more than a step apart, so one that is two steps past a batch proves that
// all have it.
func (n *Node) skipCompletedLeases() {
	w := &n.work
	for _, shard := range w.shards {
		for len(w.leases) > 0 && n.stepNeededBy(w.leases[0])+2 <= shard.step {
			w.done = append(w.done, w.leases[0])
			w.leases = w.leases[1:]
		}
	}
}

// awaitLease tells ps 0 of completed batches, since no gradient is coming to carry the news.
func (n *Node) awaitLease() {
	n.reportDone()
	if !n.job.spec.Sync {
		n.dropWeights() // They will be stale by the next lease.
	}
}

// reportDone tells ps 0 of any completed batches, in a frame of their own.
func (n *Node) reportDone() {
	w := &n.work
	if w.done != nil {
		n.send(0, &pb.Frame{Done: w.done})
		w.done = nil
	}
}
