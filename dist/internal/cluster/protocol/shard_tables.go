package protocol

import (
	"errors"
	"fmt"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training/sparse"
	"github.com/trainer/trainer/internal/training/store"
)

// This file is how a shard answers requests about the job's tables.

// peerTables is what a shard holds for one node.
type peerTables struct {
	// gradient waits for the Push that it belongs to. Its Frame is nil if there is none.
	gradient Message
	// snapshot has the tables as they were at the node's last Fetch, until it drops them.
	snapshot []*sparse.Snapshot
	page     sparse.Rows
	readAt   time.Duration // When the node last asked for a page, or else for the snapshot.

	// loaded has the rows that a chief has sent for its next Init, and loadedUpTo has the
	// id after the last of each table.
	loaded     []*sparse.Memory
	loadedUpTo []int
}

func (t *peerTables) dropGradient() {
	t.gradient.Free()
	t.gradient = Message{}
}

func (t *peerTables) dropSnapshot() {
	for _, table := range t.snapshot {
		table.Release()
	}
	t.snapshot = nil
	t.page = sparse.Rows{}
}

func (t *peerTables) release() {
	t.dropGradient()
	t.dropSnapshot()
	for _, table := range t.loaded {
		table.Release()
	}
	*t = peerTables{}
}

func (s *Shard) tableShare() sparse.Share {
	return sparse.Share{Shard: s.config.Index, Shards: s.count}
}

// handleRows takes the payload out of m if it keeps it.
func (s *Shard) handleRows(p *peer, m *Message) error {
	if m.Rows.Kind == pb.Rows_KIND_LOAD {
		return s.handleLoad(p, *m)
	}
	if !s.servesGeneration(m.Generation) {
		return nil
	}
	switch m.Rows.Kind {
	case pb.Rows_KIND_PULL:
		return s.handlePullRows(p, *m)
	case pb.Rows_KIND_GRADIENT:
		return s.handleRowGradient(p, m)
	case pb.Rows_KIND_FETCH:
		return s.handleFetchRows(p, m.Rows)
	case pb.Rows_KIND_DROP:
		p.tables.dropSnapshot()
		return nil
	}
	return fmt.Errorf("a ps does not take rows of the kind %v", m.Rows.Kind)
}

// ownRowsIn returns the rows of a message, if they are all this shard's.
func (s *Shard) ownRowsIn(p *peer, m Message) ([]sparse.Rows, error) {
	rows := rowsIn(&p.spec, m)
	for i, table := range p.spec.Tables {
		if !areOfShare(rows[i].IDs, 0, table.Rows, s.tableShare()) {
			return nil, errors.New("the ids of the rows are out of order, or are not this shard's")
		}
	}
	return rows, nil
}

// sendAlone queues a message about rows, which shares its frame with nothing else.
func (s *Shard) sendAlone(p *peer, m Message) {
	s.flush(p)
	p.next = m
	s.flush(p)
}

// handlePullRows sends the rows as they were at a step. For a step that is long past it sends
// the newest. Every shard then has the node's batch already, and will drop its gradient.
func (s *Shard) handlePullRows(p *peer, m Message) error {
	g := s.generation
	step := m.Rows.Step
	if step != newest && (step < 0 || step > g.store.Step()) {
		return fmt.Errorf("there are no rows for step %d", step)
	}
	asked, err := s.ownRowsIn(p, m)
	if err != nil {
		return err
	}
	answer, rows := newRowMessage(&p.spec, s.config.Pool, &pb.Rows{Kind: pb.Rows_KIND_PULLED, Counts: m.Rows.Counts})
	for i := range rows {
		rows[i].IDs = asked[i].IDs
	}
	if step != newest && step == g.store.Step()-1 {
		g.tables.LookupPrevious(rows)
	} else {
		g.tables.Lookup(rows)
	}
	s.sendAlone(p, answer)
	return nil
}

func (s *Shard) handleRowGradient(p *peer, m *Message) error {
	if _, err := s.ownRowsIn(p, *m); err != nil {
		return err
	}
	p.tables.dropGradient()
	p.tables.gradient = *m
	m.Payload = nil
	return nil
}

// commitRows applies the gradient that a node has sent for a new batch's rows.
func (s *Shard) commitRows(p *peer, batch int64) error {
	if len(p.spec.Tables) == 0 {
		return nil
	}
	if err := s.generation.tables.Commit(batch, rowsIn(&p.spec, p.tables.gradient)); err != nil {
		return err
	}
	return s.checkRoomToGrow(p.spec, s.generation.tables.Bytes())
}

// snapshotTables keeps the tables as they are now, for the node to fetch while training goes on.
func (s *Shard) snapshotTables(p *peer) {
	p.tables.dropSnapshot()
	p.tables.snapshot = s.generation.tables.Snapshots()
	p.tables.readAt = s.now
}

// isSendingTables reports whether the chief is in the middle of fetching a snapshot.
func (s *Shard) isSendingTables() bool {
	chief := s.chief.peer
	return chief != nil && chief.tables.snapshot != nil && s.now-chief.tables.readAt < releaseTime
}

func (s *Shard) handleFetchRows(p *peer, asked *pb.Rows) error {
	index, first := int(asked.Table), int(asked.First)
	if index < 0 || index >= len(p.tables.snapshot) || first < 0 || first >= p.spec.Tables[index].Rows {
		return fmt.Errorf("there is no snapshot of row %d of table %d", first, index)
	}
	p.tables.readAt = s.now
	table := p.spec.Tables[index]
	snapshot := p.tables.snapshot[index]
	vectors := fetchedVectors(&p.spec, table, asked.ValuesOnly)
	end := snapshot.EndOfPage(first, max(1, rowsInTransit(table, vectors, s.count)/s.count))
	page := &p.tables.page
	if err := snapshot.Page(page, first, end, vectors); err != nil {
		return err
	}
	fetched := &pb.Rows{Kind: pb.Rows_KIND_FETCHED, End: int64(end), ValuesOnly: asked.ValuesOnly}
	fetched.Counts = make([]int32, len(p.spec.Tables))
	fetched.Counts[index] = int32(len(page.IDs))
	answer, rows := newRowMessage(&p.spec, s.config.Pool, fetched)
	copy(rows[index].IDs, page.IDs)
	copy(rows[index].Values, page.Values)
	s.sendAlone(p, answer)
	return nil
}

// handleLoad keeps rows aside. They take effect with the chief's next Init.
func (s *Shard) handleLoad(chief *peer, m Message) error {
	if !s.state.open() {
		return errors.New("it has finished its job")
	}
	pages, err := s.ownRowsIn(chief, m)
	if err != nil {
		return err
	}
	t := &chief.tables
	if t.loaded == nil {
		// There may be no room for two sets of tables. A chief loads only when some shard
		// lacks this one's generation, so no node can train on the old set again.
		s.closeTables()
		t.loaded = store.NewMemories(chief.spec, s.tableShare())
		t.loadedUpTo = make([]int, len(pages))
	}
	used := 0
	for _, table := range t.loaded {
		used += table.Bytes()
	}
	if err := s.checkRoomToGrow(chief.spec, used); err != nil {
		return err
	}
	for i, page := range pages {
		if len(page.IDs) == 0 {
			continue
		}
		if int(page.IDs[0]) < t.loadedUpTo[i] || !floats.Finite(page.Values...) {
			return errors.New("the initial rows are out of order, or are not finite")
		}
		t.loadedUpTo[i] = int(page.IDs[len(page.IDs)-1]) + 1
		if err := t.loaded[i].Append(page); err != nil {
			return err
		}
	}
	s.sendAlone(chief, Message{Frame: &pb.Frame{Rows: &pb.Rows{Kind: pb.Rows_KIND_LOADED}}})
	return nil
}

// takeLoadedTables returns the tables for a chief's Init.
func (s *Shard) takeLoadedTables(chief *peer) []*sparse.Memory {
	loaded := chief.tables.loaded
	chief.tables.loaded = nil
	if loaded == nil {
		return store.NewMemories(chief.spec, s.tableShare())
	}
	return loaded
}

// closeTables frees the generation's tables, and so ends its service.
func (s *Shard) closeTables() {
	if g := s.generation; g != nil && g.tables != nil {
		g.tables.Close()
		g.tables = nil
	}
}

// servesGeneration reports whether the shard answers requests that name a generation.
func (s *Shard) servesGeneration(id uint64) bool {
	return s.holdsGeneration(id) && s.generation.tables != nil
}
