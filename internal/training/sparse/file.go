package sparse

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/floats"
)

// A File reads a table from disk as it is asked for. It does not map the file, since the
// pages of a mapping would count as the process's own memory.
type File struct {
	table graph.Table
	// ids lists the made rows in order, as int32. If it is nil, every row is made.
	ids     io.ReaderAt
	records io.ReaderAt
	made    int
	stored  int // This is the number of vectors in a record.

	// fences returns the first id of each block of ids. It reads them on its first call.
	fences func() ([]int32, error)
}

// idsInBlock is the number of ids that are read together.
const idsInBlock = 256

// NewFile returns a table with that many rows made, whose records have that many vectors.
func NewFile(table graph.Table, ids, records io.ReaderAt, made, vectors int) *File {
	f := &File{table: table, ids: ids, records: records, made: made, stored: vectors}
	f.fences = sync.OnceValues(f.readFences)
	return f
}

// NewWholeFile returns a table of which a file has the values of every row.
func NewWholeFile(table graph.Table, values io.ReaderAt) *File {
	return NewFile(table, nil, values, table.Rows, 1)
}

// Empty returns a table with no rows made.
func Empty(table graph.Table) *File { return NewFile(table, io.NewSectionReader(nil, 0, 0), nil, 0, 1) }

func (f *File) Table() graph.Table { return f.table }

func (f *File) Len() int { return f.made }

// Keep returns the file itself, which never changes.
func (f *File) Keep() Reader { return f }

// Release does nothing. The file is closed when its last table is garbage.
func (f *File) Release() {}

func (f *File) Lookup(rows Rows) error {
	start := newInitializer(f.table)
	search := idSearch{file: f}
	for i, id := range rows.IDs {
		row := rows.Row(i, f.table.Width)
		place, isMade, err := search.find(int(id))
		if err != nil {
			return err
		}
		if !isMade {
			start.fill(row, id)
			continue
		}
		if err := f.readRecords(row, place); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) Page(page *Rows, first, end, vectors int) error {
	search := idSearch{file: f}
	from, _, err := search.find(first)
	if err != nil {
		return err
	}
	to, _, err := search.find(end)
	if err != nil {
		return err
	}
	if to < from || to-from > end-first {
		return f.errDisorder()
	}
	page.Resize(to-from, max(vectors, f.stored)*f.table.Width)
	if from == to {
		return nil
	}
	if err := f.readIDs(page.IDs, from); err != nil {
		return err
	}
	if !Increasing(page.IDs, first, end) {
		return f.errDisorder()
	}
	stored := page.Values[:len(page.IDs)*f.stored*f.table.Width]
	if err := f.readRecords(stored, from); err != nil {
		return err
	}
	f.reshape(page, vectors)
	return nil
}

// reshape gives each of a page's stored records that many vectors, in place.
func (f *File) reshape(page *Rows, vectors int) {
	width := f.table.Width
	move := func(i int) {
		row := page.Row(i, vectors*width)
		clear(row[copy(row, page.Row(i, f.stored*width)):])
	}
	// Records that grow are moved from the last, so that none overwrites another.
	if vectors > f.stored {
		for i := range slices.Backward(page.IDs) {
			move(i)
		}
	} else {
		for i := range page.IDs {
			move(i)
		}
	}
	page.Values = page.Values[:len(page.IDs)*vectors*width]
}

// readRecords reads values from the start of the record at that place.
func (f *File) readRecords(into []float32, place int) error {
	offset := 4 * int64(place) * int64(f.stored*f.table.Width)
	if _, err := f.records.ReadAt(floats.Bytes(into), offset); err != nil {
		return fmt.Errorf("reading the table %s: %w", f.table.Name, err)
	}
	if !floats.Finite(into...) {
		return fmt.Errorf("the table %s holds a NaN or an infinity", f.table.Name)
	}
	return nil
}

// readIDs reads the ids of the records from that place on.
func (f *File) readIDs(into []int32, place int) error {
	if f.ids == nil {
		for i := range into {
			into[i] = int32(place + i)
		}
		return nil
	}
	if _, err := f.ids.ReadAt(floats.Bytes(floats.Words(into)), 4*int64(place)); err != nil {
		return fmt.Errorf("reading the table %s: %w", f.table.Name, err)
	}
	return nil
}

func (f *File) errDisorder() error {
	return fmt.Errorf("the ids of the table %s are not in order", f.table.Name)
}

func (f *File) readFences() ([]int32, error) {
	fences := make([]int32, (f.made+idsInBlock-1)/idsInBlock)
	for i := range fences {
		if err := f.readIDs(fences[i:i+1], i*idsInBlock); err != nil {
			return nil, err
		}
	}
	return fences, nil
}

// An idSearch finds records in a file. It keeps the last block of ids that it has read.
type idSearch struct {
	file  *File
	block int
	ids   []int32
}

// find returns the place of the first record whose id is not below that one, and whether
// it has that very id.
func (s *idSearch) find(id int) (place int, isMade bool, err error) {
	f := s.file
	if f.ids == nil {
		return id, true, nil
	}
	fences, err := f.fences()
	if err != nil {
		return 0, false, err
	}
	block, startsBlock := slices.BinarySearch(fences, int32(id))
	if startsBlock || block == 0 {
		return block * idsInBlock, startsBlock, nil
	}
	if err := s.load(block - 1); err != nil {
		return 0, false, err
	}
	inBlock, isMade := slices.BinarySearch(s.ids, int32(id))
	return s.block*idsInBlock + inBlock, isMade, nil
}

func (s *idSearch) load(block int) error {
	if s.ids != nil && s.block == block {
		return nil
	}
	first := block * idsInBlock
	s.block = block
	s.ids = slices.Grow(s.ids[:0], idsInBlock)[:min(idsInBlock, s.file.made-first)]
	return s.file.readIDs(s.ids, first)
}
