package protocol

import (
	"slices"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
)

// This file is how a chief or an evaluator reads the shards: for a checkpoint, for the
// final state, and for a score.

// A snapshot gathers every shard's state at one step.
type snapshot struct {
	state     *training.State
	final     bool        // The job has ended at this step.
	requested bool        // It answers a call of Checkpoint, so another is due if this one is dropped.
	copying   int         // The number of shards that have yet to answer Copied.
	sending   int         // The number of shards whose copy is on its way.
	missed    bool        // A shard was at another step, so the state will not be whole.
	tables    *tableFetch // It is nil unless the tables are on their way.
}

// awaitsCopies reports whether some shard has yet to copy its state. s may be nil.
func (s *snapshot) awaitsCopies() bool { return s != nil && s.copying > 0 }

// readShardsIfDue starts the most urgent reading that is due, unless one is under way.
func (n *Node) readShardsIfDue() {
	busy := n.snapshot != nil || n.checkpoints.saving || n.final != nil
	if n.config.Role == training.Worker || busy {
		return
	}
	first := n.firstStatus()
	switch {
	case first.GetEnded():
		n.fetchSnapshot(first.Step)
		n.snapshot.final = true
	case n.checkpoints.cut == cutHeld:
		n.fetchSnapshot(n.checkpoints.heldStep)
	case n.checkpoints.wanted:
		n.requestCut()
	case n.isEvaluator() && n.config.ScoreEvery > 0 && n.now >= n.scoreDue:
		n.scoreLiveWeights()
	}
}

// scoreLiveWeights needs no cut, so the shards' shares may be of different steps.
func (n *Node) scoreLiveWeights() {
	if !n.pullWeights(newest) {
		return
	}
	step := n.work.shards[0].step
	variables := make([]float32, n.job.spec.Weights, n.job.spec.Weights+n.job.spec.Frozen)
	n.Assemble(variables, n.takeWeights())
	variables = append(variables, n.frozen.values...)
	n.noteStep(step)
	n.scoreDue = n.now + n.config.ScoreEvery
	n.emit(Score{Step: step, Variables: variables})
}

func (n *Node) fetchSnapshot(step int64) {
	spec := n.job.spec
	state := &training.State{
		Run:    n.generationRun,
		Spec:   spec,
		Step:   step,
		Values: make([]float32, stateVectors(spec)*spec.Weights),
		Frozen: n.frozen.values,
	}
	n.snapshot = &snapshot{state: state, requested: n.checkpoints.wanted, copying: n.config.Shards}
	n.checkpoints.wanted = false
	n.checkpoints.cut = cutScheduled
	for shard := range n.sessions {
		n.send(shard, &pb.Frame{Fetch: &pb.At{Step: step}})
	}
}

func (n *Node) receiveSnapshot(shard int, m Message) {
	// A Held that arrives while the shards are copying is about the cut that is in hand.
	if m.Held != nil && n.checkpoints.enabled && !n.snapshot.awaitsCopies() {
		n.checkpoints.cut = cutHeld
		n.checkpoints.heldStep = m.Held.Step
	}
	if m.Copied != nil && n.snapshot.awaitsCopies() {
		n.receiveCopied(m.Copied.Step)
	}
	if m.Snapshot != nil && n.snapshot != nil && n.snapshot.sending > 0 {
		weights := n.job.spec.Weights
		for i, vector := range m.Payload {
			n.shares[shard].Scatter(n.snapshot.state.Values[i*weights:][:weights], 0, vector.Values)
		}
		n.snapshot.sending--
	}
}

// receiveCopied takes the step that a shard was at when the Fetch reached it.
func (n *Node) receiveCopied(step int64) {
	s := n.snapshot
	n.noteStep(step)
	if step == s.state.Step {
		s.sending++
	} else {
		s.missed = true // ps 0 gave up waiting, and training has moved on.
	}
	s.copying--
	if s.copying > 0 {
		return
	}
	if !s.final {
		n.resumeTraining()
	}
	if err := n.fetchTables(); err != nil {
		n.becomeLeaving(err, "")
	}
}

// advanceSnapshot uses the snapshot once nothing more is to come.
func (n *Node) advanceSnapshot() {
	s := n.snapshot
	if s == nil || s.copying > 0 || s.sending > 0 || s.tables != nil {
		return
	}
	n.snapshot = nil
	switch {
	case s.missed && s.final:
		n.becomeJoining()
	case s.missed:
		// resumeTraining has asked for another.
	case !s.final:
		n.save(s.state)
	case n.isChief():
		n.becomeFinished(s.state)
	default:
		// Until the release a ps may still die, and the job then ends again, perhaps
		// with other weights. So an evaluator only tells the chief that it need not wait.
		n.final = s.state
		n.send(0, &pb.Frame{Holding: true})
	}
}

// dropSnapshot forgets all that the node has read from a generation, or asked it for.
func (n *Node) dropSnapshot() {
	if n.snapshot != nil && n.snapshot.requested {
		n.checkpoints.wanted = true
	}
	if n.snapshot != nil {
		sparse.Release(n.snapshot.state.Tables)
	}
	if n.final != nil {
		sparse.Release(n.final.Tables)
	}
	n.checkpoints.cut = cutScheduled
	n.snapshot = nil
	n.final = nil
}

// snapshotIsArriving reports whether every shard has made its copy, and none has gone silent.
func (n *Node) snapshotIsArriving() bool {
	silent := func(s session) bool { return n.now-s.heardAt >= releaseTime }
	return n.snapshot != nil && n.snapshot.copying == 0 && !slices.ContainsFunc(n.sessions, silent)
}
