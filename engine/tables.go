package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/shirou/gopsutil/v4/disk"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/internal/support/memory"
	"github.com/trainer/trainer/internal/support/patterns"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
)

// This file is what the engine does for a model with large tables, from nn.Net.Table.

// describeTables gives each table the settings of its optimizer group.
func (s *setup) describeTables() []training.Table {
	var tables []training.Table
	for _, traced := range s.traced.Tables {
		table := training.Table{Table: traced.Table, Frozen: traced.Frozen}
		if !table.Frozen {
			table.Rate, table.WeightDecay = s.groupSettings(traced.Group)
		}
		tables = append(tables, table)
	}
	return tables
}

func (s *setup) tableNames() []string {
	var names []string
	for _, table := range s.traced.Tables {
		names = append(names, table.Name)
	}
	return names
}

// checkTablesFit is for a lone process, which has no parameter servers to hold its tables.
func (s *setup) checkTablesFit() error {
	if s.Cluster != nil || len(s.traced.Tables) == 0 {
		return nil
	}
	bytes := s.task.Spec.TableBytes(sparse.Whole)
	if s.Best.wanted() {
		bytes *= 2 // The best weights keep a copy of each row that has changed since.
	}
	if err := memory.Check("the model's table", bytes); err != nil {
		return fmt.Errorf("%w; use fewer or shorter rows, or spread them over the parameter servers of a cluster", err)
	}
	return nil
}

// readInitialTables finds each table in the file of Init, by its name, unless the job skips it.
func (s *setup) readInitialTables(file *weights.File) error {
	s.initialTables = map[string]sparse.Reader{}
	skips := patterns.Matcher(s.InitSkip...)
	for _, table := range s.traced.Tables {
		if skips(table.Name) {
			continue
		}
		saved, err := file.Table(table.Table)
		if err != nil {
			return err
		}
		s.initialTables[table.Name], err = sparse.AsStart(saved, table.Table)
		if err != nil {
			return err
		}
	}
	for _, name := range file.TableNames() {
		if s.initialTables[name] == nil && !skips(name) {
			return fmt.Errorf("it has the table %.80q, and the model has none of that name", name)
		}
	}
	return nil
}

// startingTables returns those of a new run.
func (s *setup) startingTables() []sparse.Reader {
	var tables []sparse.Reader
	for _, table := range s.traced.Tables {
		reader := s.initialTables[table.Name]
		if reader == nil {
			reader = sparse.Empty(table.Table)
		}
		tables = append(tables, reader)
	}
	return tables
}

// spoolDir returns the folder for temporary copies of the tables. The system's own may be
// small or lie in memory, so a folder that must have room for the tables anyway comes first.
func (s *setup) spoolDir() string {
	save := cmp.Or(s.Save, s.Best.Save)
	switch {
	case s.role == training.Chief && s.Checkpoints.Dir != "":
		return s.Checkpoints.Dir
	case s.role == training.Chief && save != "":
		return filepath.Dir(save)
	}
	return os.TempDir()
}

// checkSpoolDir finds out now whether this node can take the tables from its cluster at the end.
func (s *setup) checkSpoolDir() error {
	if s.Cluster == nil || s.role == training.Worker || len(s.traced.Tables) == 0 {
		return nil
	}
	spool, err := sparse.NewSpool(s.task.SpoolDir, s.traced.Tables[0].Table, 1)
	if err != nil {
		return err
	}
	spool.Release()
	return nil
}

// checkDiskForTables refuses a new run whose tables could not be written at its end. A
// folder of checkpoints is not judged, since those grow with the rows that are made.
func (s *setup) checkDiskForTables() error {
	tableBytes := 0
	for _, table := range s.traced.Tables {
		tableBytes += sparse.Whole.Bytes(table.Table, 1)
	}
	needs := map[string]int{}
	for _, path := range []string{s.Save, s.Best.Save} {
		if path != "" {
			needs[filepath.Dir(path)] += tableBytes
		}
	}
	if s.Cluster != nil && s.folder == nil {
		needs[s.task.SpoolDir] += tableBytes
		if s.Best.wanted() {
			needs[s.task.SpoolDir] += tableBytes
		}
	}
	for dir, bytes := range needs {
		// If a file system does not say what is free, only the writing can tell.
		usage, err := disk.Usage(dir)
		if err == nil && usage.Total > 0 && uint64(bytes) > usage.Free {
			const format = "the folder %s has %s free, and the model's table may need %s there"
			return fmt.Errorf(format, dir, humanize.IBytes(usage.Free), humanize.IBytes(uint64(bytes)))
		}
	}
	return nil
}

// pullRows gives the device the rows that a batch uses. It returns false if the node
// has dropped the batch meanwhile.
func (r *Run) pullRows(ctx context.Context, batch int64) (ok bool, err error) {
	if len(r.spec.Tables) == 0 {
		return true, nil
	}
	executor := r.setup.executor
	rows, err := executor.WantedRows(batch)
	if err != nil {
		return false, training.OfNode(err)
	}
	started := time.Now()
	ok, err = r.updater.PullRows(ctx, rows)
	r.updating += time.Since(started)
	if !ok || err != nil {
		return false, err
	}
	return true, training.OfNode(executor.SetRows())
}

func (r *Run) pushRows() error {
	if len(r.spec.Tables) == 0 {
		return nil
	}
	gradients, err := r.setup.executor.RowGradients()
	if err != nil {
		return err
	}
	started := time.Now()
	r.updater.PushRows(gradients)
	r.updating += time.Since(started)
	return nil
}

// A loan lets a hook read the run's tables, which are too large to copy, until the hook returns.
type loan struct {
	mu     sync.Mutex // The updater serves one goroutine at a time.
	lookUp func(table int, rows sparse.Rows) error
}

var errLoanEnded = errors.New("a model with a table is good only until the hook that got it returns, since the table is not copied")

// lendTables returns readers of the tables as they are now, which last until endLoan.
func (r *Run) lendTables() []sparse.Reader {
	if len(r.spec.Tables) == 0 {
		return nil
	}
	if r.loan == nil {
		r.loan = &loan{lookUp: r.lookUpRows}
	}
	var readers []sparse.Reader
	for i, table := range r.spec.Tables {
		readers = append(readers, lentTable{loan: r.loan, index: i, table: table.Table})
	}
	return readers
}

func (r *Run) endLoan() {
	if r.loan == nil {
		return
	}
	r.loan.mu.Lock()
	r.loan.lookUp = nil
	r.loan.mu.Unlock()
	r.loan = nil
}

// A lentTable is a sparse.Reader that counts every row as made, and has no moments.
type lentTable struct {
	loan  *loan
	index int
	table graph.Table
}

func (t lentTable) Table() graph.Table  { return t.table }
func (t lentTable) Len() int            { return t.table.Rows }
func (t lentTable) Keep() sparse.Reader { return t }
func (t lentTable) Release()            {}

func (t lentTable) Lookup(rows sparse.Rows) error {
	t.loan.mu.Lock()
	defer t.loan.mu.Unlock()
	if t.loan.lookUp == nil {
		return errLoanEnded
	}
	return t.loan.lookUp(t.index, rows)
}

func (t lentTable) Page(page *sparse.Rows, first, end, vectors int) error {
	if vectors != 1 {
		return errors.New("a hook cannot read a table's moments")
	}
	page.Resize(end-first, t.table.Width)
	for i := range page.IDs {
		page.IDs[i] = int32(first + i)
	}
	return t.Lookup(*page)
}

// Tables returns the names of the model's tables.
func (t *Trained) Tables() []string {
	var names []string
	for _, table := range t.model.Tables {
		names = append(names, table.Name)
	}
	return names
}

// Rows returns the rows with those ids of the model's table of that name, in a tensor of
// shape [ids, size]. Weights leaves tables out, since they may not fit in memory.
func (t *Trained) Rows(table string, ids []int32) (*tensor.Dense, error) {
	i := slices.IndexFunc(t.model.Tables, func(described graph.Table) bool { return described.Name == table })
	if i < 0 {
		return nil, fmt.Errorf("the model has no table called %q", table)
	}
	described := t.model.Tables[i]
	distinct := slices.Compact(slices.Sorted(slices.Values(ids)))
	if len(ids) == 0 || !sparse.Increasing(distinct, 0, described.Rows) {
		return nil, fmt.Errorf("%s needs one or more ids from 0 to %d", table, described.Rows-1)
	}
	found := sparse.Rows{IDs: distinct, Values: make([]float32, len(distinct)*described.Width)}
	if err := t.tables[i].Lookup(found); err != nil {
		return nil, err
	}
	values := make([]float32, 0, len(ids)*described.Width)
	for _, id := range ids {
		place, _ := slices.BinarySearch(distinct, id)
		values = append(values, found.Row(place, described.Width)...)
	}
	return tensor.New(tensor.WithShape(len(ids), described.Width), tensor.WithBacking(values)), nil
}
