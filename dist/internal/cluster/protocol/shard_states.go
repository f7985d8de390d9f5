package protocol

import (
	"fmt"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
)

type shardState int

const (
	// shardEmpty has no weights, and waits for a chief to send some.
	shardEmpty shardState = iota
	// shardTraining applies gradients. ps 0 also leases batches.
	shardTraining
	// shardHolding is ps 0 at a cut. It leases nothing until the chief names the next one.
	shardHolding
	// shardEnded is ps 0 when every batch is complete. It waits for the chief to release it.
	shardEnded
	// shardReleased knows that the job's outputs are on disk. It tells the nodes, and exits.
	shardReleased
	// shardFailed tells the nodes why the job has failed, and exits.
	shardFailed
)

// phase returns what a Status says of the state.
func (s shardState) phase() pb.Phase {
	switch s {
	case shardReleased:
		return pb.Phase_PHASE_RELEASED
	case shardFailed:
		return pb.Phase_PHASE_FAILED
	}
	return pb.Phase_PHASE_OPEN
}

// open reports whether the job has neither succeeded nor failed yet.
func (s shardState) open() bool { return s.phase() == pb.Phase_PHASE_OPEN }

// advance runs step functions until the state stays the same.
func (s *Shard) advance() {
	s.failIfStoreFailed()
	for {
		before := s.state
		switch s.state {
		case shardEmpty, shardEnded:
			s.stepWaiting()
		case shardTraining:
			s.stepTraining()
		case shardHolding:
			s.stepHolding()
		case shardReleased, shardFailed:
			// These states are final. Finished says when the server may exit.
		}
		if s.state == before {
			return
		}
	}
}

// stepWaiting is for a shard that only a chief can move on.
func (s *Shard) stepWaiting() { s.failIfChiefTimedOut() }

func (s *Shard) becomeTraining() { s.state = shardTraining }

func (s *Shard) stepTraining() {
	s.failIfChiefTimedOut()
	leases := s.leases()
	if s.state != shardTraining || leases == nil {
		return
	}
	leases.grantLeases(s.peers, s.globalStep(), s.now)
	switch {
	case s.generation.ended():
		s.becomeEnded()
	case leases.completeUpTo(leases.cut):
		s.becomeHolding()
		s.chief.peer.nextFrame().Held = &pb.At{Step: leases.cut}
	}
}

// becomeHolding needs a chief. There is one whenever there is a cut, because a chief's
// cut is dropped when it leaves.
func (s *Shard) becomeHolding() {
	s.state = shardHolding
	s.generation.heldAt = s.now
}

func (s *Shard) stepHolding() {
	limit := s.holdLimit()
	switch {
	case s.generation.ended():
		s.becomeEnded()
	case s.now-s.generation.heldAt >= limit:
		s.chief.peer.missedHold = limit
		s.moveCut(never)
	}
}

// holdLimit is how long the workers may wait for the chief to take a checkpoint. It
// follows the chief's own speed, which on a slow link is far from theirs. It doubles
// after a miss, so that even a very slow chief succeeds in the end.
func (s *Shard) holdLimit() time.Duration {
	chief := s.chief.peer
	return max(
		s.leases().batchTime.leaseDuration(),
		chief.holder.batchTime.leaseDuration(),
		2*chief.missedHold,
	)
}

// moveCut tells ps 0 where to hold next, which ends any hold that it is in.
func (s *Shard) moveCut(step int64) {
	s.leases().cut = step
	if s.state == shardHolding {
		s.becomeTraining()
	}
}

func (s *Shard) becomeEnded() {
	s.state = shardEnded
	s.statusChanged = true
}

// becomeReleased does nothing to a shard whose job is already over.
func (s *Shard) becomeReleased(finalStep int64) {
	if !s.state.open() {
		return
	}
	s.state = shardReleased
	s.outcome.finalStep = finalStep
	s.linger.awaitsChiefsBye = true
	s.noteJobOver()
}

// becomeFailed does nothing to a shard whose job is already over, so the first reason counts.
func (s *Shard) becomeFailed(reason string) {
	if !s.state.open() {
		return
	}
	s.state = shardFailed
	s.outcome.failure = reason
	s.noteJobOver()
}

// failIfStoreFailed fails the job if an update in the background was not finite.
func (s *Shard) failIfStoreFailed() {
	if !s.state.open() || s.generation == nil || s.generation.store.Err() == nil {
		return
	}
	// A message with that update's weights will be abandoned, so the news needs its own.
	for _, p := range s.peers {
		s.flush(p)
	}
	s.becomeFailed(s.generation.store.Err().Error())
}

// failIfChiefTimedOut fails a job that has had no chief, and no gradient, for the whole timeout.
func (s *Shard) failIfChiefTimedOut() {
	timeout := s.config.FirstTimeout
	if s.chief.everSeen {
		timeout = s.config.Timeout
	}
	if s.chief.peer == nil && timeout > 0 && s.now-s.chief.activeAt >= timeout {
		s.becomeFailed(fmt.Sprintf("ps %d gave up after %v without the chief", s.config.Index, timeout))
	}
}
