package store

import (
	"fmt"

	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
)

// TablesConfig is what Tables are made from.
type TablesConfig struct {
	Spec training.Spec // It must be resolved before the first Commit.
	// Threads share the arithmetic. If it is nil, one thread does it all.
	Threads plan.Threaded
	// KeepsPrevious asks for an undo log, so that Lookup can give the rows of the step before.
	KeepsPrevious bool
}

// Tables does for a share of a job's tables what a Store does for its weights. The caller
// sees to it that each batch is committed once. One goroutine at a time may use it.
//
// Wherever a method takes a list of rows, that has an entry for each of the job's tables.
type Tables struct {
	config TablesConfig
	tables []*sparse.Memory
	step   int64

	// These belong to the running Lookup. lookUpPart is made into a function once, so that
	// a lookup allocates nothing.
	wanted     sparse.Rows
	wantedFrom *sparse.Memory
	lookUpPart func(from, to int)

	// Tables change in place. undo has the values that the last update replaced.
	undo []sparse.Rows

	// In sync mode, sum is the sum of this step's gradients below floor, and ahead holds the
	// gradients that wait for their turn.
	floor int64
	sum   []sparse.Rows
	spare sparse.Rows
	ahead map[int64][]sparse.Rows
}

// NewMemories returns a share of each of a job's tables, with no rows made.
func NewMemories(spec training.Spec, share sparse.Share) []*sparse.Memory {
	var tables []*sparse.Memory
	for _, table := range spec.Tables {
		tables = append(tables, sparse.NewMemory(table.Table, share, spec.RecordVectors(table)))
	}
	return tables
}

// NewTables takes over the tables as they are at a step.
func NewTables(config TablesConfig, step int64, tables []*sparse.Memory) *Tables {
	t := &Tables{
		config: config,
		tables: tables,
		step:   step,
		undo:   make([]sparse.Rows, len(tables)),
		floor:  step * int64(config.Spec.Replicas),
		sum:    make([]sparse.Rows, len(tables)),
		ahead:  map[int64][]sparse.Rows{},
	}
	t.lookUpPart = func(from, to int) {
		width := t.wantedFrom.Table().Width
		first, end := sparse.Starting(from, to, width)
		_ = t.wantedFrom.Lookup(t.wanted.Part(first, end, width)) // Reading memory cannot fail.
	}
	return t
}

// Readers returns the tables themselves, which the next Commit may change.
func (t *Tables) Readers() []sparse.Reader {
	var readers []sparse.Reader
	for _, table := range t.tables {
		readers = append(readers, table)
	}
	return readers
}

// Snapshots returns the tables as they are now, for the caller to release.
func (t *Tables) Snapshots() []*sparse.Snapshot {
	var snapshots []*sparse.Snapshot
	for _, table := range t.tables {
		snapshots = append(snapshots, table.Snapshot())
	}
	return snapshots
}

// Bytes returns the memory that the made rows take, with any copies in snapshots.
func (t *Tables) Bytes() int {
	bytes := 0
	for _, table := range t.tables {
		bytes += table.Bytes()
	}
	return bytes
}

// Lookup fills in the values that some rows have now.
func (t *Tables) Lookup(rows []sparse.Rows) {
	for i, table := range t.tables {
		t.wanted = rows[i]
		t.wantedFrom = table
		if t.config.Threads == nil {
			t.lookUpPart(0, len(t.wanted.Values))
		} else {
			t.config.Threads.Share(len(t.wanted.Values), t.lookUpPart)
		}
	}
}

// LookupPrevious fills in the values that some rows had before the last update. They are
// needed when a worker dies after its gradient has reached only some of the shards.
func (t *Tables) LookupPrevious(rows []sparse.Rows) {
	t.Lookup(rows)
	for i, table := range t.config.Spec.Tables {
		rows[i].Overwrite(t.undo[i], table.Width)
	}
}

// Commit takes the gradient of a new batch, which in sync mode must belong to the current
// step. It keeps none of the gradient's memory. After an error the tables are good only for closing.
func (t *Tables) Commit(batch int64, gradient []sparse.Rows) error {
	replicas := int64(t.config.Spec.Replicas)
	if replicas == 1 {
		return t.update(gradient)
	}
	if batch != t.floor {
		t.ahead[batch] = cloneRows(gradient)
		return nil
	}
	for isDue := true; isDue; gradient, isDue = t.ahead[t.floor] {
		delete(t.ahead, t.floor)
		t.add(gradient)
		t.floor++
	}
	if t.floor%replicas != 0 {
		return nil
	}
	err := t.update(t.sum)
	for i := range t.sum {
		t.sum[i].Resize(0, 0)
	}
	return err
}

func cloneRows(rows []sparse.Rows) []sparse.Rows {
	clones := make([]sparse.Rows, len(rows))
	for i := range rows {
		clones[i] = rows[i].Clone()
	}
	return clones
}

func (t *Tables) add(gradient []sparse.Rows) {
	for i, table := range t.config.Spec.Tables {
		sparse.Add(&t.spare, t.sum[i], gradient[i], table.Width)
		t.sum[i], t.spare = t.spare, t.sum[i]
	}
}

func (t *Tables) update(gradient []sparse.Rows) error {
	spec := &t.config.Spec
	for i, table := range spec.Tables {
		if table.Frozen {
			continue
		}
		update := sparse.Update{Gradient: gradient[i], Threads: t.config.Threads}
		update.Rule, update.Coefficients = spec.TableUpdate(table, t.step)
		if t.config.KeepsPrevious {
			update.Undo = &t.undo[i]
		}
		if !t.tables[i].Update(update) {
			const format = "%w: update %d of the table %s is infinite or NaN; try a lower learning rate"
			return fmt.Errorf(format, training.ErrDiverged, t.step+1, table.Name)
		}
	}
	t.step++
	return nil
}

// Close frees the tables, and every snapshot of them.
func (t *Tables) Close() { sparse.Release(t.Readers()) }
