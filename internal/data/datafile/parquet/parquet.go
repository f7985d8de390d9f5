// Package parquet reads a Parquet file, or a folder of parts as Spark writes them. Each
// value becomes the text that a CSV file would have, so both give the same examples.
package parquet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/datafile/table"
)

// Magic starts and ends a Parquet file.
const Magic = "PAR1"

// Part reads the files as one table, which messages call path.
func Part(path string, files []string) raw.Part {
	return func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
		o.Log = o.Logger().With("file", path)
		r := &reading{path: path, files: files, options: o}
		e, err := r.read(ctx)
		return e, raw.WithPath(path, err)
	}
}

// A reading passes the rows of each file in turn to one table.Reader.
type reading struct {
	path    string
	files   []string
	options raw.Options

	names     []string // of the first file's columns
	firstRows []int    // the number in the whole table of each file's first row
	rows      int
	expected  int // the rows of the files that have been opened

	// The rows are kept in sample until there are enough to make the reader.
	sample []table.Row
	reader *table.Reader
}

func (r *reading) read(ctx context.Context) (*raw.Examples, error) {
	for _, path := range r.files {
		if err := r.readFile(ctx, path); err != nil {
			return nil, err
		}
	}
	if r.rows == 0 {
		return nil, errors.New("it has no rows")
	}
	if r.reader == nil {
		if err := r.startReader(); err != nil {
			return nil, err
		}
	}
	return r.reader.Finish()
}

func (r *reading) readFile(ctx context.Context, path string) error {
	f, err := openFile(r.path, path)
	if err != nil {
		return raw.WithPath(path, err)
	}
	defer f.close()
	if r.names == nil {
		r.names = f.names()
		for _, name := range f.nested {
			r.options.Log.Warn("skipping a column of lists or records; make a column of each part that matters", "column", name)
		}
	}
	if err := f.arrange(r.names, r.files[0]); err != nil {
		return raw.WithPath(path, err)
	}
	r.firstRows = append(r.firstRows, r.rows+1)
	r.expected += f.rows
	const bytesPerValue = 8
	contents := float64(r.expected) * float64(len(r.names)) * bytesPerValue
	if err := raw.CheckSize(contents, contents); err != nil {
		return err
	}
	for cells, err := range f.records() {
		if err != nil {
			return raw.WithPath(path, err)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := r.add(cells); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) add(cells []string) error {
	r.rows++
	if r.reader != nil {
		return r.reader.Add(table.Row{Line: r.rows, Cells: cells})
	}
	r.sample = append(r.sample, table.Row{Line: r.rows, Cells: slices.Clone(cells)})
	if len(r.sample) < table.SampleRows {
		return nil
	}
	return r.startReader()
}

func (r *reading) startReader() (err error) {
	r.reader, err = table.NewReader(table.Source{
		Examples:     &raw.Examples{Name: r.path, Files: r.files},
		Names:        r.names,
		Sample:       r.sample,
		Notation:     cell.Notation{Mark: '.'},
		Place:        r.place,
		ExpectedRows: func(int) int { return r.expected * len(r.files) / len(r.firstRows) },
	}, r.options)
	return err
}

// place names a row of the whole table by its own file.
func (r *reading) place(row int) string {
	if r.files[0] == r.path {
		return fmt.Sprint("row ", row)
	}
	file := sort.SearchInts(r.firstRows, row+1) - 1
	return fmt.Sprintf("%s, row %d", r.files[file], row-r.firstRows[file]+1)
}
