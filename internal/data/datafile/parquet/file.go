package parquet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"regexp"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// A file is one Parquet file that is open.
type file struct {
	handle  *os.File
	parquet *parquet.File
	rows    int
	columns []column
	nested  []string // These columns are not read.
}

// A column is a flat one in the file, or a value that the name of its folder gives.
type column struct {
	name string
	// leaf is its index among a row's values, or -1 if it has the same text in every row.
	leaf   int
	format func(parquet.Value) string
	text   string
}

// unnamedIndex is how pandas stores the labels that it gives to rows.
var unnamedIndex = regexp.MustCompile(`^__index_level_[0-9]+__$`)

// openFile takes the folder or file that the user named, and one file that it holds.
func openFile(root, path string) (f *file, err error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f = &file{handle: handle}
	if err := guarded(f.readSchema); err != nil {
		f.close()
		return nil, err
	}
	for _, partition := range partitionsOf(root, path) {
		if !slices.Contains(f.names(), partition.name) {
			f.columns = append(f.columns, partition)
		}
	}
	if len(f.columns) == 0 {
		f.close()
		return nil, errors.New("it has no column of plain values")
	}
	return f, nil
}

// guarded calls the library, which may panic on a damaged file.
func guarded(call func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
		if err != nil && err != io.EOF {
			err = fmt.Errorf("the Parquet file is damaged or cut short: %w", err)
		}
	}()
	return call()
}

func (f *file) readSchema() error {
	info, err := f.handle.Stat()
	if err != nil {
		return err
	}
	f.parquet, err = parquet.OpenFile(f.handle, info.Size(), parquet.SkipBloomFilters(true), parquet.SkipPageIndex(true))
	if err != nil {
		return err
	}
	f.rows = int(f.parquet.NumRows())
	indexes := f.pandasIndexes()
	var leading, others []column
	for _, c := range f.parquet.Root().Columns() {
		switch {
		case !c.Leaf() || c.Repeated():
			f.nested = append(f.nested, c.Name())
		case unnamedIndex.MatchString(c.Name()):
		case slices.Contains(indexes, any(c.Name())):
			// pandas stores an index last, but shows it first, and writes it first in CSV.
			leading = append(leading, column{name: c.Name(), leaf: c.Index(), format: formatFor(c.Type())})
		default:
			others = append(others, column{name: c.Name(), leaf: c.Index(), format: formatFor(c.Type())})
		}
	}
	f.columns = slices.Concat(leading, others)
	return nil
}

// pandasIndexes returns what pandas recorded of its index. A stored column is there by name.
func (f *file) pandasIndexes() []any {
	var recorded struct {
		IndexColumns []any `json:"index_columns"`
	}
	text, _ := f.parquet.Lookup("pandas")
	_ = json.Unmarshal([]byte(text), &recorded) // Other writers record nothing.
	return recorded.IndexColumns
}

func (f *file) close() { _ = f.handle.Close() } // Nothing was written.

func (f *file) names() []string {
	var names []string
	for _, c := range f.columns {
		names = append(names, c.name)
	}
	return names
}

// arrange puts the columns in the order of the first part's names.
func (f *file) arrange(names []string, firstPart string) error {
	own := f.names()
	if slices.Equal(own, names) {
		return nil
	}
	var arranged []column
	for _, name := range names {
		at := slices.Index(own, name)
		if at < 0 {
			return fmt.Errorf("it has no column %.40q, which %s has; all parts need the same columns", name, firstPart)
		}
		arranged = append(arranged, f.columns[at])
	}
	if len(own) != len(names) {
		return fmt.Errorf("it has %d columns, but %s has %d; all parts need the same columns", len(own), firstPart, len(names))
	}
	f.columns = arranged
	return nil
}

// records yields the cells of each row, which are valid until the next.
func (f *file) records() iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		for _, group := range f.parquet.RowGroups() {
			if !f.yieldGroup(group, yield) {
				return
			}
		}
	}
}

// yieldGroup returns false once there is to be no more.
func (f *file) yieldGroup(group parquet.RowGroup, yield func([]string, error) bool) bool {
	const rowsAtOnce = 256
	rows := group.Rows()
	defer func() { _ = rows.Close() }()
	buffer := make([]parquet.Row, rowsAtOnce)
	for {
		var records [][]string
		err := guarded(func() error {
			count, err := rows.ReadRows(buffer)
			for _, row := range buffer[:count] {
				records = append(records, f.cellsOf(row))
			}
			return err
		})
		if err != nil && err != io.EOF {
			yield(nil, err)
			return false
		}
		for _, cells := range records {
			if !yield(cells, nil) {
				return false
			}
		}
		if err == io.EOF || len(records) == 0 {
			return true
		}
	}
}

func (f *file) cellsOf(row parquet.Row) []string {
	// A list has any number of values, so a column's is not always at its own index.
	var byLeaf []parquet.Value
	for _, values := range row.Range {
		byLeaf = append(byLeaf, values[0])
	}
	cells := make([]string, len(f.columns))
	for i, c := range f.columns {
		switch {
		case c.leaf < 0:
			cells[i] = c.text
		case !byLeaf[c.leaf].IsNull():
			cells[i] = c.format(byLeaf[c.leaf])
		}
	}
	return cells
}
