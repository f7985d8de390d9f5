package sparse

import (
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

// An Update is one step of the optimizer on some rows of a table.
type Update struct {
	Gradient     Rows
	Rule         plan.Rule
	Coefficients plan.Coefficients
	// Undo, unless it is nil, is set to the rows' values from before the update.
	Undo *Rows
	// Threads share the work. If it is nil, one thread does it all.
	Threads plan.Threaded
}

// update is the Update that a Memory is running. Running one allocates nothing.
type update struct {
	Update
	slots      []int32            // There is one for each row of the gradient.
	madeBefore int                // Later slots are of new rows.
	part       func(from, to int) // This is updatePart, made into a function once.
	overflowed atomic.Bool
}

// Update changes rows in place, and makes those that it must. It reports whether the results are finite.
func (m *Memory) Update(given Update) bool {
	defer runtime.KeepAlive(m)
	u := &m.update
	u.Update = given
	u.overflowed.Store(false)
	m.makeRows()
	for _, snapshot := range m.snapshots {
		snapshot.preserve(u.slots)
	}
	if u.Undo != nil {
		u.Undo.Resize(len(u.slots), m.table.Width)
		copy(u.Undo.IDs, u.Gradient.IDs)
	}

	if u.part == nil {
		u.part = m.updatePart
	}
	if u.Threads == nil {
		u.part(0, len(u.Gradient.Values))
	} else {
		u.Threads.Share(len(u.Gradient.Values), u.part)
	}
	return !u.overflowed.Load()
}

// makeRows finds the slots of the gradient's rows, and gives new rows theirs.
func (m *Memory) makeRows() {
	u := &m.update
	ids := u.Gradient.IDs
	u.slots = slices.Grow(u.slots[:0], len(ids))[:len(ids)]
	u.madeBefore = m.made
	for i, id := range ids {
		m.prefetchSlot(ids, i+slotsAhead)
		slot := m.slotOf(id)
		// Whether a row is new is hard to predict, so this has no branch.
		isNew := int32(uint32(*slot-1) >> 31)
		m.made += int(isNew)
		*slot += isNew * int32(m.made)
		u.slots[i] = *slot
	}
}

// updatePart updates the rows that start within a range of the gradient's values.
func (m *Memory) updatePart(from, to int) {
	u := &m.update
	width := m.table.Width
	first, end := Starting(from, to, width)
	for i := first; i < end; i++ {
		m.prefetchRecord(u.slots[min(i+recordsAhead, end-1)], m.recordLen)
		record := m.record(u.slots[i])
		values := record[:width]
		if int(u.slots[i]) > u.madeBefore {
			m.start.fill(values, u.Gradient.IDs[i]) // The moments are zero already.
		}
		if u.Undo != nil {
			copy(u.Undo.Row(i, width), values)
		}
		// A moment that the rule does not have is empty.
		firstMoment := record[width:]
		secondMoment := record[min(2*width, len(record)):]
		if !simd.Best.Update(u.Rule, values, values, u.Gradient.Row(i, width), firstMoment, secondMoment, &u.Coefficients) {
			u.overflowed.Store(true)
		}
	}
}
