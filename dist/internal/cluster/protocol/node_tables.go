package protocol

import (
	"fmt"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
)

// This file is how whole tables pass through a node, a page at a time: to the shards at the
// start of a generation, and from them for a snapshot.

// A tableCursor goes through a job's tables by ranges of ids.
type tableCursor struct {
	table      int
	first, end int
}

// advance moves to the next range, of which each shard holds at most a page. It returns
// false after the last.
func (c *tableCursor) advance(spec *training.Spec, shards int) bool {
	c.first = c.end
	if c.table < len(spec.Tables) && c.first == spec.Tables[c.table].Rows {
		*c = tableCursor{table: c.table + 1}
	}
	if c.table == len(spec.Tables) {
		return false
	}
	table := spec.Tables[c.table]
	c.end = min(c.first+pageIDs(spec, table, shards), table.Rows)
	return true
}

// pageIDs returns the length of such a range. It stops growing with the number of shards,
// since the node holds the pages of them all.
func pageIDs(spec *training.Spec, table training.Table, shards int) int {
	const mostPages = 4
	return min(shards, mostPages) * sparse.PageLen(table.Table, spec.RecordVectors(table))
}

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
		if !l.cursor.advance(spec, n.config.Shards) {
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
	vectors := spec.RecordVectors(spec.Tables[l.cursor.table])
	err := l.state.Tables[l.cursor.table].Page(&l.page, l.cursor.first, l.cursor.end, vectors)
	if err != nil || len(l.page.IDs) == 0 {
		return err
	}
	rows := make([]sparse.Rows, len(spec.Tables))
	rows[l.cursor.table] = l.page
	n.sendRows(pb.Rows_KIND_LOAD, 0, rows)
	l.unanswered += n.config.Shards
	return nil
}

// A tableFetch copies the shards' snapshots of the tables into spools.
type tableFetch struct {
	spools []sparse.Appender
	cursor tableCursor
	// parts has each shard's page for the cursor's range, and awaited counts those that have yet to come.
	parts   []sparse.Rows
	awaited int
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
		spool, err := n.config.NewSpool(table.Table, spec.RecordVectors(table))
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
	if !f.cursor.advance(&n.config.Spec, n.config.Shards) {
		n.snapshot.tables = nil
		n.dropShardsSnapshots()
		return
	}
	f.awaited = n.config.Shards
	for shard := range n.sessions {
		c := f.cursor
		n.send(shard, &pb.Frame{Rows: &pb.Rows{Kind: pb.Rows_KIND_FETCH, Table: int32(c.table), First: int64(c.first), End: int64(c.end)}})
	}
}

func (n *Node) dropShardsSnapshots() {
	for shard := range n.sessions {
		n.send(shard, &pb.Frame{Rows: &pb.Rows{Kind: pb.Rows_KIND_DROP}})
	}
}

// receiveFetched takes a shard's page. With the last shard's, it appends them all to the spool.
func (n *Node) receiveFetched(shard int, m Message) error {
	errUnasked := func() error { return fmt.Errorf("ps %d sent a page that this node did not ask for", shard) }
	if n.snapshot == nil || n.snapshot.tables == nil {
		return errUnasked()
	}
	f := n.snapshot.tables
	spec := &n.config.Spec
	page := rowsIn(spec, m)[f.cursor.table]
	if !areOfShare(page.IDs, f.cursor.first, f.cursor.end, sparse.Share{Shard: shard, Shards: n.config.Shards}) {
		return errUnasked()
	}
	_, length := rowForm(spec, pb.Rows_KIND_FETCHED, spec.Tables[f.cursor.table])
	f.parts[shard].Resize(len(page.IDs), length)
	copy(f.parts[shard].IDs, page.IDs)
	copy(f.parts[shard].Values, page.Values)
	f.awaited--
	if f.awaited > 0 {
		return nil
	}
	sparse.Join(&f.joined, f.parts, length)
	if err := f.spools[f.cursor.table].Append(f.joined); err != nil {
		return err
	}
	n.fetchNextPage()
	return nil
}
