package protocol

import (
	"fmt"
	"time"
)

// outcome is how a shard's job ended.
type outcome struct {
	at        time.Duration
	finalStep int64  // It is set if the shard was released.
	failure   string // It is set if the job failed.
}

// linger is what keeps a shard running once its job is over. A node that finds no
// shard can only time out, so the shard waits for those that may still come.
type linger struct {
	workersSeen     map[int32]bool // The listed workers that have come, or that never will.
	awaitsChiefsBye bool           // The chief that released the shard may yet die and return.
	until           time.Duration  // A node may be about to dial again until then.
}

// shutdown records a signal. It leaves the shard's state alone, since the shard goes on
// working while the chief takes a checkpoint.
type shutdown struct {
	requested   bool
	requestedAt time.Duration
	allowed     bool // The chief has said that the shard may go.
}

// Interrupt makes the server exit, once the chief has had the chance to take a
// checkpoint. That matters because schedulers signal every node at once.
func (s *Shard) Interrupt() {
	s.shutdown.requested = true
	s.shutdown.requestedAt = s.now
	s.statusChanged = true
}

// Finished reports whether the server should exit, and with what error.
func (s *Shard) Finished() (bool, error) {
	switch {
	case s.shutdown.requested && !s.awaitsLastCheckpoint():
		return true, ErrInterrupted
	case s.state.open() || s.lingers():
		return false, nil
	case s.state == shardFailed:
		return true, fmt.Errorf("the job failed: %s", s.outcome.failure)
	}
	return true, nil
}

// awaitsLastCheckpoint reports whether an interrupted shard should still wait for the chief.
func (s *Shard) awaitsLastCheckpoint() bool {
	inGrace := s.now-s.shutdown.requestedAt < s.config.StopGrace
	return (inGrace || s.isSendingTables()) && s.chief.peer != nil && !s.shutdown.allowed
}

// lingers reports whether a shard whose job is over should still wait for some node.
func (s *Shard) lingers() bool {
	if s.now-s.outcome.at >= s.config.StopGrace {
		return false
	}
	return s.hasAcceptedPeer() ||
		len(s.linger.workersSeen) < s.config.Workers ||
		s.linger.awaitsChiefsBye ||
		s.now < s.linger.until
}

// expectRedial keeps the shard from exiting before a live node has had time to come back.
func (s *Shard) expectRedial() { s.linger.until = s.now + rejoinTime }

// noteWorkerSeen records that the shard need not wait for a worker to come.
func (s *Shard) noteWorkerSeen(worker int32) {
	if worker >= 0 && int(worker) < s.config.Workers {
		s.linger.workersSeen[worker] = true
	}
}

func (s *Shard) noteJobOver() {
	s.outcome.at = s.now
	s.statusChanged = true
	if s.generation == nil {
		s.expectRedial() // The shard may have just been restarted.
	}
}

// handleRelease accepts only the step at which the job has ended. An empty shard accepts any.
func (s *Shard) handleRelease(step int64) error {
	g := s.generation
	atOtherStep := g != nil && step != g.store.Step()
	stillLeasing := s.leases() != nil && !g.ended()
	if step < 0 || atOtherStep || stillLeasing {
		return fmt.Errorf("the job has not ended at step %d", step)
	}
	s.becomeReleased(step)
	return nil
}
