package sparse

import (
	"bytes"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/floats"
)

// A start is a saved table as a new run takes it. Its moments are zero. A row counts as made
// only if it differs from what the new run would start it with.
type start struct {
	Reader // This is the saved table.
	table  graph.Table
	made   int
}

// AsStart returns the values of a saved table as those of a new run's table, which has the same
// shape but may have other starting values. It reads the saved table once, to count the rows.
func AsStart(saved Reader, table graph.Table) (Reader, error) {
	s := &start{Reader: saved, table: table}
	err := EachPage(s, 1, func(page Rows) error {
		s.made += len(page.IDs)
		return nil
	})
	return s, err
}

func (s *start) Table() graph.Table { return s.table }

func (s *start) Len() int { return s.made }

func (s *start) Keep() Reader { return s }

func (s *start) Page(page *Rows, first, end, vectors int) error {
	var saved Rows
	if err := s.Reader.Page(&saved, first, end, 1); err != nil {
		return err
	}
	if s.Reader.Table() != s.table {
		// The rows that the saved run never made are not those that this one would make.
		var all Rows
		fillRange(&all, saved, s.Reader.Table(), first, end)
		saved = all
	}

	width := s.table.Width
	initializer := newInitializer(s.table)
	fresh := make([]float32, width)
	page.Resize(0, 0)
	for i, id := range saved.IDs {
		initializer.fill(fresh, id)
		if values := saved.Row(i, width); !bytes.Equal(floats.Bytes(values), floats.Bytes(fresh)) {
			page.add(id, values, vectors*width)
		}
	}
	return nil
}
