package sparse

import (
	"runtime"
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/support/memory"
)

// A Snapshot is a Memory as it was at one time. Taking one copies nothing. The Memory copies
// a record into it just before first changing that record.
type Snapshot struct {
	of   *Memory
	made int

	// places has an entry for each record that had been made. It is the number of the
	// record's copy, counted from 1, or else zero.
	places   []int32
	copies   []float32
	copied   int
	reserved *memory.Reservation
}

func (m *Memory) Keep() Reader { return m.Snapshot() }

// Snapshot returns the share as it is now.
func (m *Memory) Snapshot() *Snapshot {
	s := &Snapshot{of: m, made: m.made, reserved: memory.Reserve(m.made + m.made*m.recordLen)}
	s.places = floats.Ints(s.reserved.Values[:m.made])
	s.copies = s.reserved.Values[m.made:]
	m.snapshots = append(m.snapshots, s)
	return s
}

// preserve is called before the records of some slots change.
func (s *Snapshot) preserve(slots []int32) {
	for _, slot := range slots {
		if int(slot) > s.made || s.places[slot-1] != 0 {
			continue
		}
		s.copied++
		s.places[slot-1] = int32(s.copied)
		copy(s.record(slot), s.of.record(slot))
	}
}

func (s *Snapshot) record(slot int32) []float32 {
	if slot == 0 || int(slot) > s.made {
		return nil
	}
	place := s.places[slot-1]
	if place == 0 {
		return s.of.record(slot)
	}
	return s.copies[int(place-1)*s.of.recordLen:][:s.of.recordLen]
}

func (s *Snapshot) Table() graph.Table { return s.of.table }

func (s *Snapshot) Len() int { return s.made }

func (s *Snapshot) Lookup(rows Rows) error {
	defer runtime.KeepAlive(s)
	s.of.lookUp(rows, s.record)
	return nil
}

func (s *Snapshot) Page(page *Rows, first, end, vectors int) error {
	defer runtime.KeepAlive(s)
	s.of.page(page, first, end, vectors, s.record)
	return nil
}

// EndOfPage returns the end of the longest range from first that has at most that many made rows.
// It stops early after looking at a few million, so that it takes little time.
func (s *Snapshot) EndOfPage(first, rows int) int {
	const mostLookedAt = 1 << 22
	defer runtime.KeepAlive(s)
	m := s.of
	place := m.share.Before(first)
	for end := min(place+mostLookedAt, len(m.slots)); place < end && rows > 0; place++ {
		if slot := int(m.slots[place]); slot != 0 && slot <= s.made {
			rows--
		}
	}
	return min(m.share.id(place), m.table.Rows)
}

// Keep returns the snapshot itself, since it never changes. Releasing that does nothing.
func (s *Snapshot) Keep() Reader { return borrowed{s} }

func (s *Snapshot) Release() {
	s.of.snapshots = slices.DeleteFunc(s.of.snapshots, func(other *Snapshot) bool { return other == s })
	s.places = nil
	s.copies = nil
	s.reserved.Free()
}

// borrowed is a reader that belongs to someone else.
type borrowed struct{ Reader }

func (borrowed) Release() {}
