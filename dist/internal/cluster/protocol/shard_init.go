package protocol

import (
	"errors"
	"slices"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/store"
)

// This file is how the chief gives a shard a new generation.

// handleFrozen keeps the frozen values aside. They take effect with the chief's next
// Init, so a shard never holds half of a generation.
func (s *Shard) handleFrozen(chief *peer, frozen *store.Vector) {
	chief.frozen.Release()
	chief.frozen = frozen.Retain()
}

// handleInit takes the payload out of m, unless it returns an error.
func (s *Shard) handleInit(chief *peer, m *Message) error {
	spec, err := decodeSpec(m.Init.Job)
	if err != nil {
		return err
	}
	if err := s.checkInit(chief, m, spec); err != nil {
		return err
	}

	if old := s.generation; old != nil {
		old.store.Close()
		old.frozen.Release()
	}
	s.closeTables()
	init := m.Init
	config := store.Config{
		Spec:       spec,
		Share:      chief.share,
		Pool:       s.config.Pool,
		Threads:    s.config.Threads,
		Background: s.config.Threads != nil,
	}
	tables := store.TablesConfig{Spec: spec, Threads: s.config.Threads, KeepsPrevious: spec.Sync}
	s.generation = &shardGeneration{
		id:              m.Generation,
		run:             init.Run,
		arithmetic:      init.Arithmetic,
		dataDescription: init.DataDescription,
		store:           store.New(config, init.Step, m.Payload),
		tables:          store.NewTables(tables, init.Step, s.takeLoadedTables(chief)),
		frozen:          chief.frozen,
	}
	m.Payload = nil
	chief.frozen = nil
	s.lostJob = nil
	s.statusChanged = true
	if init.Step > 0 {
		s.expectRedial() // This is a restore, so the workers are about to join again.
	}

	if s.config.Index == 0 {
		// Leases wait until the chief has said where its first checkpoint is.
		s.generation.leases = newLeaseTable(spec, init.Step)
		s.becomeHolding()
	} else {
		s.becomeTraining()
	}
	s.resetPeers()
	return nil
}

func (s *Shard) checkInit(chief *peer, m *Message, spec training.Spec) error {
	if !s.state.open() {
		return errors.New("it has finished its job")
	}
	if !s.isWellFormedInit(m.Frame, spec) {
		return errors.New("the initial state is malformed")
	}
	if err := spec.Check(); err != nil {
		return err
	}
	if err := spec.Differs(chief.spec, "its hello"); err != nil {
		return err
	}
	if err := s.checkSameJob(spec, m.Init.Run); err != nil {
		return err
	}
	for _, vector := range m.Payload {
		if !floats.Finite(vector.Values...) {
			return errors.New("the initial state is not finite")
		}
	}
	if (chief.frozen != nil) != (spec.Frozen > 0) {
		return errors.New("frozen values must come before the initial state, and only if the job has some")
	}
	if chief.frozen != nil && !floats.Finite(chief.frozen.Values...) {
		return errors.New("the frozen values are not finite")
	}
	return nil
}

func (s *Shard) isWellFormedInit(frame *pb.Frame, spec training.Spec) bool {
	init := frame.Init
	isNewGeneration := frame.Generation != 0 && !s.holdsGeneration(frame.Generation)
	isWithinJob := spec.Resolved() && init.Step >= 0 && init.Step <= spec.Steps
	isWithinLimits := len(spec.Settings) <= maxSettings &&
		len(init.Run) <= maxText &&
		len(init.Arithmetic) <= maxText &&
		len(init.DataDescription) <= maxDescription
	return isNewGeneration && isWithinJob && isWithinLimits && init.Run != ""
}

func (s *Shard) holdsGeneration(id uint64) bool { return s.generation != nil && s.generation.id == id }

// resetPeers forgets what the nodes did in the last generation. It also refuses those
// that came while the shard was empty, and turn out to have another job.
func (s *Shard) resetPeers() {
	for _, p := range slices.Clone(s.peers) {
		p.holder = leaseHolder{}
		p.awaitedStep = 0
		p.sentStep = noStep
		p.hasFinalState = false
		p.tables.release()
		if !p.accepted() {
			continue
		}
		if err := s.checkSameJob(p.spec, p.hello.Run); err != nil {
			s.refuse(p, err)
		}
	}
}
