package protocol

import (
	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
	"github.com/trainer/trainer/internal/training/store"
)

// This file is how the rows of a job's tables travel. A message has one vector. For each
// table in turn, that holds the ids of its rows and then their values.

// rowForm says what a kind of message holds for each row of a table.
func rowForm(spec *training.Spec, rows *pb.Rows, table training.Table) (ids, values int) {
	switch rows.Kind {
	case pb.Rows_KIND_PULL:
		return 1, 0
	case pb.Rows_KIND_PULLED:
		return 0, table.Width
	case pb.Rows_KIND_GRADIENT:
		return 1, table.Width
	case pb.Rows_KIND_LOAD:
		return 1, spec.RecordVectors(table) * table.Width
	case pb.Rows_KIND_FETCHED:
		return 1, fetchedVectors(spec, table, rows.ValuesOnly) * table.Width
	}
	return 0, 0
}

// fetchedVectors returns how many vectors of each row a node fetches.
func fetchedVectors(spec *training.Spec, table training.Table, valuesOnly bool) int {
	if valuesOnly {
		return 1
	}
	return spec.RecordVectors(table)
}

// rowPayload returns the vectors that must follow a frame's Rows. Their number is -1 if
// the frame is malformed, or asks for more than a batch may use.
func rowPayload(spec *training.Spec, rows *pb.Rows) (vectors, length int) {
	const malformed = -1
	switch rows.Kind {
	case pb.Rows_KIND_LOADED, pb.Rows_KIND_FETCH, pb.Rows_KIND_DROP:
		return 0, 0
	}
	if len(spec.Tables) == 0 || len(rows.Counts) != len(spec.Tables) {
		return malformed, 0
	}
	lookedUp := 0
	for i, table := range spec.Tables {
		count := int(rows.Counts[i])
		lookedUp += count * table.Width
		if count < 0 || count > table.Rows || lookedUp > graph.MaxBatchValues {
			return malformed, 0
		}
		ids, values := rowForm(spec, rows, table)
		length += count * (ids + values)
	}
	return 1, length
}

// rowsIn returns each table's part of a message that was admitted, without copying.
func rowsIn(spec *training.Spec, m Message) []sparse.Rows {
	words := m.Payload[0].Values
	take := func(n int) []float32 {
		taken := words[:n:n]
		words = words[n:]
		return taken
	}
	parts := make([]sparse.Rows, len(spec.Tables))
	for i, table := range spec.Tables {
		count := int(m.Rows.Counts[i])
		ids, values := rowForm(spec, m.Rows, table)
		parts[i].IDs = floats.Ints(take(count * ids))
		parts[i].Values = take(count * values)
	}
	return parts
}

// newRowMessage returns a message with room for the rows that it counts, and each table's
// part of that room.
func newRowMessage(spec *training.Spec, pool *store.Pool, rows *pb.Rows) (Message, []sparse.Rows) {
	_, length := rowPayload(spec, rows)
	m := Message{Frame: &pb.Frame{Rows: rows}, Payload: []*store.Vector{pool.GetVarying(length)}}
	return m, rowsIn(spec, m)
}

// areOfShare reports whether ids are in order, are from first up to end, and belong to a shard.
func areOfShare(ids []int32, first, end int, share sparse.Share) bool {
	for _, id := range ids {
		if share.Shards > 1 && sparse.ShardOf(id, share.Shards) != share.Shard {
			return false
		}
	}
	return sparse.Increasing(ids, first, end)
}

// A rowSplit says which of some rows each shard holds. For each shard and then each table, it
// lists the places of those rows.
type rowSplit [][][]int32

func newRowSplit(shards, tables int) rowSplit {
	split := make(rowSplit, shards)
	for shard := range split {
		split[shard] = make([][]int32, tables)
	}
	return split
}

func (s rowSplit) divide(rows []sparse.Rows) {
	for table := range rows {
		for shard := range s {
			s[shard][table] = s[shard][table][:0]
		}
		for place, id := range rows[table].IDs {
			places := &s[sparse.ShardOf(id, len(s))][table]
			*places = append(*places, int32(place))
		}
	}
}

// counts returns how many rows of each table a shard holds.
func (s rowSplit) counts(shard int) []int32 {
	counts := make([]int32, len(s[shard]))
	for table, places := range s[shard] {
		counts[table] = int32(len(places))
	}
	return counts
}

// sendRows gives each shard a message of that kind, with its part of the rows.
func (n *Node) sendRows(kind pb.Rows_Kind, step int64, rows []sparse.Rows) {
	spec := &n.config.Spec
	n.split.divide(rows)
	for shard := range n.split {
		m, parts := newRowMessage(spec, n.Pool(shard), &pb.Rows{Kind: kind, Step: step, Counts: n.split.counts(shard)})
		for table, part := range parts {
			_, values := rowForm(spec, m.Rows, spec.Tables[table])
			places := n.split[shard][table]
			for i, place := range places {
				part.IDs[i] = rows[table].IDs[place]
			}
			copyRows(part.Values, n.firstPlaces(len(places)), rows[table].Values, places, values)
		}
		n.send(shard, m.Frame, m.Payload...)
	}
}

// firstPlaces returns the numbers from 0 up to count.
func (n *Node) firstPlaces(count int) []int32 {
	for len(n.counting) < count {
		n.counting = append(n.counting, int32(len(n.counting)))
	}
	return n.counting[:count]
}

// copyRows copies row from[i] of src to row to[i] of dst. There may be no rows, or no values in them.
func copyRows(dst []float32, to []int32, src []float32, from []int32, length int) {
	if len(to) > 0 && length > 0 {
		simd.Best.CopyListedRows(dst, to, src, from, length)
	}
}
