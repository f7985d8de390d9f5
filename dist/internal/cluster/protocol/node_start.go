package protocol

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/store"
)

// This file is how a node enters a generation, and how a chief makes one.

// enterGeneration joins the generation that all shards hold.
func (n *Node) enterGeneration() {
	first := n.firstStatus()
	running, err := decodeSpec(first.Job)
	if err != nil {
		n.becomeLeaving(fmt.Errorf("cannot join the job of ps 0: %w", err), "")
		return
	}
	if !running.Resolved() || running.Check() != nil || n.job.spec.Differs(running, "") != nil {
		n.becomeLeaving(errors.New("ps 0 describes another job than the one that it accepted"), "")
		return
	}
	n.generation = first.Generation
	n.generationRun = first.Run
	n.job.spec = n.job.spec.Resolve(running.Replicas)
	n.job.latestStep = 0
	n.noteStep(first.Step)
	n.announce(first.Step, first.Arithmetic)
	if n.hasFrozen() {
		n.becomeJoined()
	} else {
		n.becomeFetchingFrozen()
	}
}

// canStart reports whether a chief knows enough to choose the state to start from.
func (n *Node) canStart() bool {
	if n.checkpoints.saving {
		return false // The checkpoint that is being written is the one to restore.
	}
	return n.resumesFinishedRun() || n.allShardsAnswered()
}

// resumesFinishedRun reports whether the run ended with the checkpoint that this chief
// found when it started. Such a chief needs no shard to write its outputs.
func (n *Node) resumesFinishedRun() bool {
	resume := n.config.Resume
	if resume == nil {
		return false
	}
	released := n.releasedStatus()
	return resume.Step == resume.Spec.Steps || released != nil && released.Step == resume.Step
}

// startRequest gathers what the chief and the shards remember of the run.
func (n *Node) startRequest() Start {
	start := Start{Run: n.job.run, Lost: n.job.hasProgress}
	replicas := n.config.Replicas
	if !n.resumesFinishedRun() {
		for _, session := range n.sessions {
			status := session.status
			start.Run = cmp.Or(start.Run, status.Run)
			start.Lost = start.Lost || status.Lost || status.Step > 0
			replicas = cmp.Or(int(status.Job.GetReplicas()), replicas)
		}
	}
	start.Spec = n.job.spec.Resolve(replicas)
	return start
}

// Started answers Start. generation must be random, and not zero.
func (n *Node) Started(state *training.State, generation uint64) {
	if n.state != nodeStarting {
		return // It was interrupted.
	}
	n.job.spec = state.Spec
	n.job.run = state.Run
	n.checkpoints.newest = &pb.At{Step: state.Step}
	if n.resumesFinishedRun() {
		n.becomeFinished(state)
	} else {
		n.becomeLoading(state, generation)
	}
}

// sendInit gives a shard its share of the frozen values, and then of the state.
func (n *Node) sendInit(shard int, state *training.State, generation uint64) {
	spec := state.Spec
	pool := n.Pool(shard)
	if spec.Frozen > 0 {
		from, to := frozenShare(spec, shard, n.config.Shards)
		n.send(shard, &pb.Frame{Generation: generation, Frozen: true}, pool.Copy(state.Frozen[from:to]))
	}

	share := n.shares[shard]
	var payload []*store.Vector
	for _, flat := range state.Vectors() {
		vector := pool.Get(share.Len)
		share.Gather(vector.Values, flat)
		payload = append(payload, vector)
	}
	init := &pb.Init{
		Run:        state.Run,
		Step:       state.Step,
		Job:        encodeSpec(spec),
		Arithmetic: n.config.Arithmetic,
	}
	if len(n.config.DataDescription) <= maxDescription {
		init.DataDescription = n.config.DataDescription
	}
	n.send(shard, &pb.Frame{Generation: generation, Init: init}, payload...)
}
