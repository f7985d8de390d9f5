package protocol

import (
	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
)

// This file is what a shard offers to those who run the job, and have no session.

// Stats counts what a shard has done in its generation.
type Stats struct {
	Step       int64
	Applied    int64 // The number of gradients that counted.
	Duplicates int64 // The number that were dropped, because another node's came first.
}

// Stats returns the counts so far.
func (s *Shard) Stats() Stats {
	stats := Stats{Step: s.globalStep()}
	if g := s.generation; g != nil {
		stats.Applied = g.applied
		stats.Duplicates = g.duplicates
	}
	return stats
}

// Holds returns the number of the shard's weights, with those of its tables, and whether their job is in sync mode.
func (s *Shard) Holds() (weights int, sync bool) {
	if s.generation == nil {
		return 0, false
	}
	held := s.generation.store
	weights = len(held.Weights().Values)
	for _, table := range held.Spec().Tables {
		weights += s.tableShare().Before(table.Rows) * table.Width
	}
	return weights, held.Spec().Sync
}

// Serving is true until the job is over or the shard is interrupted.
func (s *Shard) Serving() bool { return s.state.open() && !s.shutdown.requested }

// Released reports whether the chief has let the shard go, with the job's outputs on disk.
func (s *Shard) Released() bool { return s.state == shardReleased }

// Describe returns the parts of a description that the shard knows.
func (s *Shard) Describe() *pb.Description {
	stats := s.Stats()
	description := &pb.Description{
		// An older doctor fails a ps whose version is not its own, so this is the oldest.
		Version:    Version,
		Shard:      int32(s.config.Index),
		Shards:     int32(s.config.Count),
		Status:     s.statusFor(training.Spec{}),
		Applied:    stats.Applied,
		Duplicates: stats.Duplicates,
	}
	g := s.generation
	if g == nil {
		return description
	}
	description.Shards = int32(s.count)
	if g.checkpoint != nil {
		description.Checkpoint = g.checkpoint
		description.CheckpointAgeSeconds = (s.now - g.checkpointAt).Seconds()
	}
	return description
}

// GiveUp fails the job, and reports whether the job is over. It declines while a chief
// is connected, so that a launcher whose own chief was turned away ends nothing.
func (s *Shard) GiveUp(request *pb.GiveUpRequest) bool {
	if s.chief.peer != nil && s.state.open() {
		return false
	}
	s.becomeFailed(shorten(request.Reason))
	s.linger.awaitsChiefsBye = false
	for _, worker := range request.Workers {
		s.noteWorkerSeen(worker)
	}
	return true
}
