package sparse

import (
	"runtime"
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/support/memory"
)

// A Share is the rows of a table that one of several shards holds. Rows go to the shards in turn.
type Share struct{ Shard, Shards int }

// Whole is the share of a lone process.
var Whole = Share{Shard: 0, Shards: 1}

// ShardOf returns which of that many shards holds a row.
func ShardOf(id int32, shards int) int { return int(uint32(id) % uint32(shards)) }

// Before returns how many of the share's rows have ids below that one.
func (s Share) Before(id int) int { return (id + s.Shards - 1 - s.Shard) / s.Shards }

// id returns that of the share's row at a place.
func (s Share) id(place int) int { return place*s.Shards + s.Shard }

// Bytes returns the memory that a share of a table takes when all its rows are made, with
// that many vectors in a record. A Snapshot can take as much again.
func (s Share) Bytes(table graph.Table, vectors int) int {
	return 4 * s.Before(table.Rows) * (1 + vectors*table.Width)
}

// A Memory holds a share of a table. It reserves addresses for every row, but its records
// lie end to end in the order in which they were made, so it uses memory only for those.
//
// It must be given only the ids of its own share.
type Memory struct {
	table     graph.Table
	share     Share
	start     initializer
	recordLen int

	// slots has an entry for each row of the share. It is the number of the row's record,
	// counted from 1, or else zero.
	slots    []int32
	records  []float32
	made     int
	reserved *memory.Reservation // It holds the slots and the records.

	snapshots []*Snapshot
	update    update
}

// NewMemory returns a share with no rows made, whose records have that many vectors.
func NewMemory(table graph.Table, share Share, vectors int) *Memory {
	rows := share.Before(table.Rows)
	m := &Memory{table: table, share: share, start: newInitializer(table), recordLen: vectors * table.Width}
	// The records come first, so that they start on a cache line.
	m.reserved = memory.Reserve(rows*m.recordLen + rows)
	m.records = m.reserved.Values[:rows*m.recordLen]
	m.slots = floats.Ints(m.reserved.Values[rows*m.recordLen:])
	return m
}

func (m *Memory) Table() graph.Table { return m.table }

func (m *Memory) Len() int { return m.made }

// Bytes returns the memory that the made rows take, with the snapshots' copies of them.
func (m *Memory) Bytes() int {
	records := m.made
	for _, snapshot := range m.snapshots {
		records += snapshot.copied
	}
	return 4 * records * m.recordLen
}

func (m *Memory) Lookup(rows Rows) error {
	m.lookUp(rows, m.record)
	return nil
}

func (m *Memory) Page(page *Rows, first, end, vectors int) error {
	m.page(page, first, end, vectors, m.record)
	return nil
}

func (m *Memory) Append(page Rows) error {
	defer runtime.KeepAlive(m)
	for i, id := range page.IDs {
		m.made++
		*m.slotOf(id) = int32(m.made)
		copy(m.record(int32(m.made)), page.Row(i, m.recordLen))
	}
	return nil
}

// Release also releases the snapshots.
func (m *Memory) Release() {
	for _, snapshot := range slices.Clone(m.snapshots) {
		snapshot.Release()
	}
	m.slots = nil
	m.records = nil
	m.reserved.Free()
}

func (m *Memory) slotOf(id int32) *int32 { return &m.slots[uint32(id)/uint32(m.share.Shards)] }

// record returns nil for the slot of a row that has not been made.
func (m *Memory) record(slot int32) []float32 {
	if slot == 0 {
		return nil
	}
	return m.records[int(slot-1)*m.recordLen:][:m.recordLen]
}

// Nearly every row of a large table misses the cache twice, for its slot and for its record.
// So loops ask for those this many rows before they need them.
const (
	recordsAhead = 12
	slotsAhead   = 3 * recordsAhead
)

func (m *Memory) prefetchSlot(ids []int32, i int) {
	if i < len(ids) {
		memory.Prefetch(m.slotOf(ids[i]))
	}
}

// prefetchRecord asks for that many values. The processor finds the rest of a long record by itself.
func (m *Memory) prefetchRecord(slot int32, values int) {
	const valuesInCacheLine, mostLines = 16, 4
	// A row that has not been made gets the first record, which spares a branch that is hard to predict.
	start := int(max(slot, 1)-1) * m.recordLen
	for i := 0; i < min(values, mostLines*valuesInCacheLine); i += valuesInCacheLine {
		memory.Prefetch(&m.records[start+i])
	}
}

// lookUp reads each row through record, which a Snapshot has its own version of.
func (m *Memory) lookUp(rows Rows, record func(slot int32) []float32) {
	defer runtime.KeepAlive(m)
	width := m.table.Width
	for i, id := range rows.IDs {
		m.prefetchSlot(rows.IDs, i+slotsAhead)
		if i+recordsAhead < len(rows.IDs) {
			m.prefetchRecord(*m.slotOf(rows.IDs[i+recordsAhead]), width)
		}
		row := rows.Row(i, width)
		if made := record(*m.slotOf(id)); made != nil {
			copy(row, made)
		} else {
			m.start.fill(row, id)
		}
	}
}

func (m *Memory) page(page *Rows, first, end, vectors int, record func(slot int32) []float32) {
	defer runtime.KeepAlive(m)
	from, to := m.share.Before(first), m.share.Before(end)
	page.Resize(0, 0)
	for i, slot := range m.slots[from:to] {
		if made := record(slot); made != nil {
			page.add(int32(m.share.id(from+i)), made, vectors*m.table.Width)
		}
	}
}
