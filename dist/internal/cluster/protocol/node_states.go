package protocol

import (
	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
)

type nodeState int

// The order matters to the methods of nodeState.
const (
	// nodeJoining dials the shards, and waits until all hold the same generation.
	nodeJoining nodeState = iota
	// nodeStarting is a chief that has asked its driver for a state to give the shards.
	nodeStarting
	// nodeLoading is a chief that is sending the rows of that state's tables.
	nodeLoading
	// nodeInitializing is a chief that has sent the rest of the state, and waits until every shard has it.
	nodeInitializing
	// nodeFetchingFrozen has joined a generation, and waits for its frozen values.
	nodeFetchingFrozen
	// nodeJoined has all that it needs from the shards, and waits for the driver to call Begin.
	nodeJoined
	// nodeTraining computes batches and takes checkpoints, or scores if it is an evaluator.
	nodeTraining
	// nodeFinished knows that the run is over, and waits while the driver writes its outputs.
	nodeFinished
	// nodeLeaving tells the shards what they need to know before it goes.
	nodeLeaving
	// nodeExited has emitted Exit.
	nodeExited
)

// active reports whether the node still means to take part in the job.
func (s nodeState) active() bool { return s <= nodeTraining }

// inGeneration reports whether the node is active, and has joined a generation.
func (s nodeState) inGeneration() bool { return s >= nodeFetchingFrozen && s.active() }

// departing reports whether the node is leaving or has left.
func (s nodeState) departing() bool { return s >= nodeLeaving }

// advance runs step functions until the state stays the same.
func (n *Node) advance() {
	for {
		before := n.state
		switch n.state {
		case nodeJoining:
			n.stepJoining()
		case nodeLoading:
			n.stepLoading()
		case nodeInitializing:
			n.stepInitializing()
		case nodeStarting, nodeFetchingFrozen, nodeJoined:
			n.stepWaiting()
		case nodeTraining:
			n.stepTraining()
		case nodeLeaving:
			n.stepLeaving()
		case nodeFinished, nodeExited:
			// Nothing is due.
		}
		if n.state == before {
			return
		}
	}
}

// becomeJoining drops all that belongs to a generation, and opens new sessions.
func (n *Node) becomeJoining() {
	n.state = nodeJoining
	n.generation = 0
	n.dropWork()
	n.dropSnapshot()
	for shard := range n.sessions {
		n.dial(shard)
	}
}

func (n *Node) stepJoining() {
	generation := n.firstStatus().GetGeneration()
	switch {
	case generation != 0 && n.allShardsHold(generation):
		n.enterGeneration()
	case n.isChief() && n.canStart():
		n.becomeStarting()
	default:
		n.stepWaiting()
	}
}

func (n *Node) becomeStarting() {
	n.state = nodeStarting
	n.emit(n.startRequest())
}

func (n *Node) becomeInitializing(state *training.State, generation uint64) {
	n.state = nodeInitializing
	n.proposed = generation
	n.frozen = frozenCopy{values: state.Frozen, generation: generation}
	for shard := range n.sessions {
		n.sendInit(shard, state, generation)
	}
}

func (n *Node) stepInitializing() {
	if n.allShardsHold(n.proposed) {
		n.enterGeneration()
		return
	}
	n.stepWaiting()
}

func (n *Node) becomeFetchingFrozen() {
	n.state = nodeFetchingFrozen
	n.fetchFrozen()
}

func (n *Node) becomeJoined() {
	n.state = nodeJoined
	if n.loop == loopRunning {
		n.becomeTraining()
	}
}

// stepWaiting is for an active node that cannot train yet. The job may end meanwhile,
// and the node or a shard may be interrupted.
func (n *Node) stepWaiting() {
	n.checkForEnd()
	if n.state.active() {
		n.letStoppingShardsExit()
	}
}

// becomeTraining asks ps 0 for leases. It also tells ps 0 where to stop and where to
// hold for a checkpoint, since a new generation knows neither.
func (n *Node) becomeTraining() {
	n.state = nodeTraining
	if n.isEvaluator() {
		return
	}
	frame := &pb.Frame{Ready: true, Stop: &pb.At{Step: n.job.stopStep}}
	if n.isChief() {
		frame.Cut = n.nextCut()
		frame.Barrier = n.barrier()
	}
	if frame.Barrier != nil {
		// Training may have reached the barrier while this node was away.
		frame.Cut.Step = min(frame.Cut.Step, frame.Barrier.Step)
	}
	if n.checkpoints.enabled {
		frame.Saved = n.checkpoints.newest
	}
	n.send(0, frame)
}

// stepTraining checks the state between its parts, because each may change it.
func (n *Node) stepTraining() {
	n.checkForEnd()
	if n.state == nodeTraining {
		n.advanceSnapshot()
	}
	if n.state == nodeTraining {
		n.readShardsIfDue()
		n.letStoppingShardsExit()
		n.advancePull()
		n.advanceWork()
	}
}

func (n *Node) becomeFinished(final *training.State) {
	n.state = nodeFinished
	n.dropWork()
	n.announce(final.Step, n.config.Arithmetic)
	n.departure.finalStep = final.Step
	n.emit(Finished{State: final})
}

// becomeLeaving does nothing to a node that is already leaving, so the first error
// counts. Unless failure is empty, the node fails the whole job with that reason.
func (n *Node) becomeLeaving(err error, failure string) {
	if n.state.departing() {
		return
	}
	n.state = nodeLeaving
	n.dropWork()
	n.departure.err = err
	n.departure.failure = failure
	n.departure.since = n.now
	n.departure.tellingSince = n.now
}

func (n *Node) stepLeaving() {
	told := n.tellShardsOfDeparture()
	if told && !n.checkpoints.saving {
		n.becomeExited()
	}
}

func (n *Node) becomeExited() {
	n.state = nodeExited
	for shard, session := range n.sessions {
		if session.open {
			n.send(shard, &pb.Frame{Bye: true})
		}
	}
	n.emit(Exit{Err: n.departure.err})
}
