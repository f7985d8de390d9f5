package protocol

import (
	"fmt"
	"slices"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
)

// This file is how whole tables pass through a node, a page at a time: to the shards at the
// start of a generation, and from them for a snapshot.

// A tableCursor is the first id of a table that has yet to pass.
type tableCursor struct{ table, first int }

// moveTo takes the end of a range that has passed.
func (c *tableCursor) moveTo(end int, spec *training.Spec) {
	c.first = end
	if end == spec.Tables[c.table].Rows {
		*c = tableCursor{table: c.table + 1}
	}
}

func (c *tableCursor) finished(spec *training.Spec) bool { return c.table == len(spec.Tables) }

// rowsInTransit returns how many rows pass at a time, over all the shards. It stops growing with
// their number, since the node holds the rows of them all.
func rowsInTransit(table training.Table, vectors, shards int) int {
	const mostPages = 4
	return min(shards, mostPages) * pageLen(table.Table, vectors)
}

// pageLen is a variable so that the simulator's small tables can have many pages.
var pageLen = sparse.PageLen

// loading is a chief's progress in giving the shards the rows of a state.
type loading struct {
	state      *training.State
	generation uint64
	cursor     tableCursor
	page       sparse.Rows
	unanswered int // The number of pages that shards have yet to acknowledge.
}

func (n *Node) becomeLoading(state *training.State, generation uint64) {
	n.state = nodeLoading
	n.loading = loading{state: state, generation: generation}
}

// stepLoading stays two pages ahead of the shards, so that little waits in the node's memory.
func (n *Node) stepLoading() {
	n.stepWaiting()
	l := &n.loading
	spec := &n.config.Spec
	for n.state == nodeLoading && l.unanswered <= n.config.Shards {
		if l.cursor.finished(spec) {
			n.becomeInitializing(l.state, l.generation)
			n.loading = loading{}
			return
		}
		if err := n.loadPage(); err != nil {
			n.becomeLeaving(err, "")
		}
	}
}

func (n *Node) loadPage() error {
	l := &n.loading
	spec := &n.config.Spec
	index := l.cursor.table
	table := spec.Tables[index]
	vectors := spec.RecordVectors(table)
	first := l.cursor.first
	end := min(first+rowsInTransit(table, vectors, n.config.Shards), table.Rows)
	l.cursor.moveTo(end, spec)
	err := l.state.Tables[index].Page(&l.page, first, end, vectors)
	if err != nil || len(l.page.IDs) == 0 {
		return err
	}
	rows := make([]sparse.Rows, len(spec.Tables))
	rows[index] = l.page
	n.sendRows(pb.Rows_KIND_LOAD, 0, rows)
	l.unanswered += n.config.Shards
	return nil
}

// A tableFetch copies the shards' snapshots of the tables into spools.
type tableFetch struct {
	spools []sparse.Appender
	cursor tableCursor
	// parts has each shard's page from the cursor on, and awaited counts those that have yet to come.
	parts   []sparse.Rows
	awaited int
	end     int // Every page that has come is complete up to this id.
	joined  sparse.Rows
}

// fetchTables starts on a snapshot's tables, once every shard has answered Copied.
func (n *Node) fetchTables() error {
	s := n.snapshot
	spec := &n.config.Spec
	if len(spec.Tables) == 0 {
		return nil
	}
	if s.missed {
		n.dropShardsSnapshots()
		return nil
	}
	s.tables = &tableFetch{parts: make([]sparse.Rows, n.config.Shards)}
	for _, table := range spec.Tables {
		spool, err := n.config.NewSpool(table.Table, fetchedVectors(spec, table, !n.config.SavesMoments))
		if err != nil {
			return err
		}
		s.tables.spools = append(s.tables.spools, spool)
		s.state.Tables = append(s.state.Tables, spool)
	}
	n.fetchNextPage()
	return nil
}

// fetchNextPage ends the fetch if there is none.
func (n *Node) fetchNextPage() {
	f := n.snapshot.tables
	if f.cursor.finished(&n.config.Spec) {
		n.snapshot.tables = nil
		n.dropShardsSnapshots()
		return
	}
	f.awaited = n.config.Shards
	f.end = n.config.Spec.Tables[f.cursor.table].Rows
	for shard := range n.sessions {
		n.send(shard, &pb.Frame{Rows: &pb.Rows{
			Kind:       pb.Rows_KIND_FETCH,
			Table:      int32(f.cursor.table),
			First:      int64(f.cursor.first),
			ValuesOnly: !n.config.SavesMoments,
		}})
	}
}

// IsFetchingTables reports whether the tables of a snapshot are on their way.
func (n *Node) IsFetchingTables() bool { return n.snapshot != nil && n.snapshot.tables != nil }

// IsFetchingFinalTables reports whether they are those with which the job has ended.
func (n *Node) IsFetchingFinalTables() bool { return n.IsFetchingTables() && n.snapshot.final }

// hurriesFetch reports whether the node should do nothing but fetch, because it or a shard is about to go.
func (n *Node) hurriesFetch() bool {
	isStopping := func(s session) bool { return s.status.GetStopping() }
	return n.IsFetchingTables() && (n.interrupt.received || slices.ContainsFunc(n.sessions, isStopping))
}

func (n *Node) dropShardsSnapshots() {
	for shard := range n.sessions {
		n.send(shard, &pb.Frame{Rows: &pb.Rows{Kind: pb.Rows_KIND_DROP}})
	}
}

// receiveFetched takes a shard's page.
func (n *Node) receiveFetched(shard int, m Message) error {
	if !n.isPageAsked(shard, m) {
		return fmt.Errorf("ps %d sent a page that this node did not ask for", shard)
	}
	f := n.snapshot.tables
	spec := &n.config.Spec
	page := rowsIn(spec, m)[f.cursor.table]
	_, length := rowForm(spec, m.Rows, spec.Tables[f.cursor.table])
	f.parts[shard].Resize(len(page.IDs), length)
	copy(f.parts[shard].IDs, page.IDs)
	copy(f.parts[shard].Values, page.Values)
	f.end = min(f.end, int(m.Rows.End))
	f.awaited--
	if f.awaited > 0 {
		return nil
	}
	if err := f.spoolPages(length); err != nil {
		return err
	}
	f.cursor.moveTo(f.end, spec)
	n.fetchNextPage()
	return nil
}

func (n *Node) isPageAsked(shard int, m Message) bool {
	if !n.IsFetchingTables() || m.Rows.ValuesOnly == n.config.SavesMoments {
		return false
	}
	cursor := n.snapshot.tables.cursor
	page := rowsIn(&n.config.Spec, m)[cursor.table]
	end := int(m.Rows.End)
	return end > cursor.first && areOfShare(page.IDs, cursor.first, end, sparse.Share{Shard: shard, Shards: n.config.Shards})
}

// spoolPages appends the rows of the range that every shard's page covers. Any later ones are fetched again.
func (f *tableFetch) spoolPages(length int) error {
	sparse.Join(&f.joined, f.parts, length)
	covered, _ := slices.BinarySearch(f.joined.IDs, int32(f.end))
	return f.spools[f.cursor.table].Append(f.joined.Part(0, covered, length))
}
