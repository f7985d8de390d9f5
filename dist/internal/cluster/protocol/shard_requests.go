package protocol

import (
	"errors"
	"fmt"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training/store"
)

// This file is how a shard answers a node. Every request is checked before it changes
// anything. An error ends the sender's session, and nothing else.

// Admit reports whether the vectors that a frame announces may be read. If not,
// the session ends. Call it before allocating for them.
func (s *Shard) Admit(conn Conn, frame *pb.Frame) bool {
	p := s.peer(conn)
	if p == nil {
		return false
	}
	vectors, length := s.expectedPayload(p, frame)
	if int(frame.Vectors) != vectors || vectors > 0 && frame.VectorLength != int64(length) {
		s.refuse(p, fmt.Errorf("unexpected payload of %d vectors of %d values", frame.Vectors, frame.VectorLength))
		return false
	}
	return true
}

// expectedPayload looks at a frame's parts in the order in which handle does.
func (s *Shard) expectedPayload(p *peer, frame *pb.Frame) (vectors, length int) {
	switch {
	case !p.accepted():
		return 0, 0
	case frame.Rows != nil && (s.generation != nil || p == s.chief.peer):
		return rowPayload(&p.spec, frame.Rows)
	case frame.Init != nil && p == s.chief.peer:
		return stateVectors(p.spec), p.share.Len
	case frame.Frozen && p == s.chief.peer:
		return 1, s.frozenLen(p.spec)
	case frame.Push != nil && s.generation != nil:
		return 1, p.share.Codec.Words()
	}
	return 0, 0
}

// Receive handles a message that was admitted.
func (s *Shard) Receive(conn Conn, m Message) {
	if p := s.peer(conn); p != nil {
		if err := s.handle(p, &m); err != nil {
			s.refuse(p, err)
		}
	}
	m.Free()
}

// handle takes the payload out of m if it keeps it.
func (s *Shard) handle(p *peer, m *Message) error {
	switch {
	// These are handled in every state.
	case !p.accepted():
		return s.handleHello(p, m.Hello)
	case m.Bye:
		s.handleBye(p)
	case m.Fail != "":
		s.becomeFailed(shorten(m.Fail))
	case isOnlyForChief(m.Frame) && p != s.chief.peer:
		return errors.New("only the chief may ask for that")
	case m.Excused:
		s.shutdown.allowed = s.shutdown.requested

	// The rest are dropped once the job has failed.
	case s.state == shardFailed:
	case m.Rows != nil:
		return s.handleRows(p, m)
	case m.Init != nil:
		return s.handleInit(p, m)
	case m.Frozen:
		s.handleFrozen(p, m.Payload[0])
	case m.Release != nil:
		return s.handleRelease(m.Release.Step)

	// A request for another generation is dropped too. Its sender is about to see a new Status.
	case s.servesGeneration(m.Generation):
		return s.handleInGeneration(p, m)
	}
	return nil
}

func isOnlyForChief(frame *pb.Frame) bool {
	schedules := frame.Cut != nil || frame.Barrier != nil
	starts := frame.Init != nil || frame.Frozen || frame.Rows.GetKind() == pb.Rows_KIND_LOAD
	return starts || schedules || frame.Release != nil || frame.Excused
}

// shorten cuts a text from the network to maxText characters.
func shorten(text string) string { return fmt.Sprintf("%.*s", maxText, text) }

func (s *Shard) handleBye(p *peer) {
	if p == s.chief.peer {
		s.linger.awaitsChiefsBye = false
	}
	s.endSession(p, &pb.Frame{})
}

func (s *Shard) handleInGeneration(p *peer, m *Message) error {
	for _, at := range []*pb.At{m.Stop, m.Cut, m.Barrier, m.Fetch} {
		if at.GetStep() < 0 || at.GetStep() > never {
			return fmt.Errorf("there is no step %d", at.Step)
		}
	}
	if s.leases() != nil {
		if err := s.handleScheduling(p, m.Frame); err != nil {
			return err
		}
	}
	switch {
	case m.Push != nil:
		return s.handlePush(p, m)
	case m.Pull != nil:
		return s.handlePull(p, m.Pull.Step)
	case m.FetchFrozen:
		return s.handleFetchFrozen(p)
	case m.Fetch != nil:
		s.handleFetch(p, m.Fetch)
	}
	return nil
}

// handleScheduling handles the parts of a frame that are for ps 0.
func (s *Shard) handleScheduling(p *peer, frame *pb.Frame) error {
	g := s.generation
	for _, batch := range frame.Done {
		if p.holder.leaseOf(batch) == nil || !g.store.Has(batch) {
			return fmt.Errorf("batch %d is not this node's, or is not done", batch)
		}
		g.leases.noteDone(&p.holder, batch)
	}
	if frame.Stop != nil {
		g.leases.end = min(g.leases.end, g.leases.firstUnleasedStep(frame.Stop.Step))
	}
	if frame.Cut != nil {
		s.moveCut(g.leases.firstUnleasedStep(frame.Cut.Step))
	}
	if frame.Barrier != nil {
		g.leases.barrier = g.leases.firstUnleasedStep(frame.Barrier.Step)
	} else if frame.Ready && p == s.chief.peer {
		g.leases.barrier = never
	}
	if frame.Saved != nil && p == s.chief.peer {
		// A chief that joins again repeats its newest checkpoint, which is no younger for that.
		if g.checkpoint == nil || g.checkpoint.Step != frame.Saved.Step {
			g.checkpoint = frame.Saved
			g.checkpointAt = s.now
		}
	}
	if frame.Holding {
		p.hasFinalState = true
		s.statusChanged = true
	}
	if frame.Ready && !p.isEvaluator() {
		p.holder.ready = true
	}
	return nil
}

// handlePush applies a gradient, and answers with the weights that follow it.
func (s *Shard) handlePush(p *peer, m *Message) error {
	g := s.generation
	batch := m.Push.Batch
	if !s.mayPush(p, batch) || len(m.Payload) != 1 {
		return fmt.Errorf("batch %d was not leased", batch)
	}
	if len(p.spec.Tables) > 0 && p.tables.gradient.Frame == nil {
		return fmt.Errorf("batch %d came without the gradient by its rows", batch)
	}
	defer p.tables.dropGradient()
	s.chief.activeAt = s.now
	if g.leases != nil {
		g.leases.notePush(&p.holder, batch, s.now)
	}

	ack := &pb.Ack{Batch: batch}
	if g.store.Has(batch) {
		g.duplicates++
	} else {
		gradient := m.Payload[0]
		m.Payload = nil
		step, err := g.store.Commit(batch, gradient)
		if err == nil {
			err = s.commitRows(p, batch)
		}
		if err != nil {
			s.becomeFailed(err.Error())
			return nil
		}
		ack.Step = step
		g.applied++
	}
	p.nextFrame().Ack = ack

	if !g.store.Spec().Sync {
		return s.handlePull(p, newest)
	}
	p.awaitedStep = 0
	s.sendAwaitedWeights()
	return s.handlePull(p, g.store.StepOf(batch)+1)
}

// mayPush reports whether the node can have been leased the batch. Only ps 0 knows for
// sure, and the other shards refuse what is impossible.
func (s *Shard) mayPush(p *peer, batch int64) bool {
	g := s.generation
	spec := g.store.Spec()
	step := g.store.StepOf(batch)
	switch {
	case p.isEvaluator():
		return false
	case batch < 0 || step >= spec.Steps:
		return false
	case spec.Sync && step > g.store.Step():
		return false
	case g.leases != nil && p.holder.leaseOf(batch) == nil:
		return false
	}
	// After the release a slow worker's duplicate may still come, but nothing new.
	return s.state.open() || g.store.Has(batch)
}

// sendAwaitedWeights answers the nodes that were waiting for the step that the shard is at.
func (s *Shard) sendAwaitedWeights() {
	held := s.generation.store
	for _, p := range s.peers {
		if p.awaitedStep != 0 && p.awaitedStep <= held.Step() {
			p.awaitedStep = 0
			s.sendWeights(p, held.Weights(), held.Step())
		}
	}
}

// handlePull sends the weights of a step, now or when it is reached. For a step that is
// long past it sends the newest, from which the node learns that its batch is complete.
func (s *Shard) handlePull(p *peer, step int64) error {
	held := s.generation.store
	current := held.Step()
	p.awaitedStep = 0
	switch {
	case step == newest:
		s.sendWeights(p, held.Weights(), current)
	case !held.Spec().Sync || step < 0 || step > current+1 || step == current-1 && held.Previous() == nil:
		return fmt.Errorf("there are no weights for step %d", step)
	case step == current+1:
		p.awaitedStep = step
	case step == current-1:
		s.sendWeights(p, held.Previous(), step)
	default:
		s.sendWeights(p, held.Weights(), current)
	}
	return nil
}

// sendWeights sends the changes since the node's last weights, if the store has them all.
// Otherwise it sends the weights whole.
func (s *Shard) sendWeights(p *peer, weights *store.Vector, step int64) {
	changes := s.generation.store.Changes(p.sentStep, step)
	var payload []*store.Vector
	for _, change := range changes {
		payload = append(payload, change.Retain())
	}
	if changes == nil {
		payload = append(payload, weights.Retain())
	}
	frame := s.nextFrameWith(p, payload...)
	frame.Weights = &pb.At{Step: step}
	frame.Changes = changes != nil
	p.sentStep = step
}

func (s *Shard) handleFetchFrozen(p *peer) error {
	frozen := s.generation.frozen
	if frozen == nil {
		return errors.New("the job has no frozen values")
	}
	s.nextFrameWith(p, frozen.Retain()).Frozen = true
	return nil
}

// handleFetch says which step the shard is at. If that is the one asked for, it then
// sends a copy of its state.
func (s *Shard) handleFetch(p *peer, at *pb.At) {
	held := s.generation.store
	// The answer goes in a frame of its own, so that training need not wait for the transfer.
	p.nextFrame().Copied = &pb.At{Step: held.Step()}
	s.flush(p)
	if at.Step != held.Step() {
		return
	}
	s.snapshotTables(p)
	// There is no state if the last update has failed, and the job is then about to fail too.
	if state := held.Snapshot(); state != nil {
		s.nextFrameWith(p, state...).Snapshot = at
	}
}
