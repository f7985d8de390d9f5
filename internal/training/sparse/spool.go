package sparse

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/floats"
)

// A Spool is a table in temporary files. A node fills one from the parameter servers, so that
// it can save and score the table without holding it, and without needing them again.
// It must be whole before it is read.
type Spool struct {
	*File
	ids, records *os.File
	holders      atomic.Int32
}

// NewSpool returns an empty table in that folder, whose records have that many vectors.
func NewSpool(dir string, table graph.Table, vectors int) (*Spool, error) {
	ids, err := createUnnamed(dir)
	if err != nil {
		return nil, spoolError(dir, err)
	}
	records, err := createUnnamed(dir)
	if err != nil {
		return nil, spoolError(dir, errors.Join(err, ids.Close()))
	}
	s := &Spool{File: NewFile(table, ids, records, 0, vectors), ids: ids, records: records}
	s.holders.Store(1)
	return s, nil
}

// createUnnamed returns a file that goes when it is closed, even if the process is killed.
// Windows cannot remove an open file, so there it stays until Release.
func createUnnamed(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".table-*")
	if err == nil {
		_ = os.Remove(file.Name())
	}
	return file, err
}

func spoolError(dir string, err error) error {
	return fmt.Errorf("cannot keep a temporary copy of a table in %s: %w", dir, err)
}

func (s *Spool) Append(page Rows) error {
	s.made += len(page.IDs)
	_, idsErr := s.ids.Write(floats.Bytes(floats.Words(page.IDs)))
	_, recordsErr := s.records.Write(floats.Bytes(page.Values))
	if err := errors.Join(idsErr, recordsErr); err != nil {
		return fmt.Errorf("cannot keep a temporary copy of the table %s: %w", s.table.Name, err)
	}
	return nil
}

func (s *Spool) Keep() Reader {
	s.holders.Add(1)
	return s
}

func (s *Spool) Release() {
	if s.holders.Add(-1) != 0 {
		return
	}
	for _, file := range []*os.File{s.ids, s.records} {
		_ = file.Close() // Nothing is lost, as the contents are no longer wanted.
		_ = os.Remove(file.Name())
	}
}
