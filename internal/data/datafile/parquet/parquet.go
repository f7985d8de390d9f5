// Package parquet reads a Parquet file, or a folder of parts as Spark writes them. Each
// value becomes the text that a CSV file would have, so both give the same examples.
package parquet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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
		read := readAll
		if o.Stream != nil {
			read = stream
		}
		e, err := read(ctx, path, files, o)
		return e, raw.WithPath(path, raw.SuggestStream(err, o))
	}
}

// readAll keeps the table in memory.
func readAll(ctx context.Context, path string, files []string, o raw.Options) (*raw.Examples, error) {
	r := &reading{path: path, files: files, log: o.Log}
	var reader *table.Reader
	err := r.walk(ctx, func(row table.Row, _ float64) (err error) {
		const bytesPerValue = 8
		contents := float64(r.expected) * float64(len(r.names)) * bytesPerValue
		if err := raw.CheckSize(contents, contents); err != nil {
			return err
		}
		switch {
		case reader != nil:
			err = reader.Add(row)
		case len(r.sample) == table.SampleRows:
			reader, err = table.NewReader(r.source(), o)
		}
		return err
	})
	if err == nil && reader == nil {
		reader, err = table.NewReader(r.source(), o)
	}
	if err != nil {
		return nil, err
	}
	return reader.Finish()
}

// stream hands the table to Options.Stream.
func stream(ctx context.Context, path string, files []string, o raw.Options) (*raw.Examples, error) {
	walk := func(log *slog.Logger, use func(table.Row, float64) error) (table.Source, error) {
		r := &reading{path: path, files: files, log: log}
		err := r.walk(ctx, use)
		return r.source(), err
	}
	run := func(sink raw.Sink) (*raw.Examples, error) { return table.Scan(walk, o, sink) }
	return o.Stream(ctx, raw.Scan{Name: path, Files: files, Run: run}, o)
}

// A reading is one pass over the rows of each file in turn.
type reading struct {
	path  string
	files []string
	log   *slog.Logger

	names     []string // of the first file's columns
	firstRows []int    // the number in the whole table of each file's first row
	rows      int
	expected  int         // the rows of the files that have been opened
	sample    []table.Row // the first rows
}

// walk gives use each row, and the share of the table that has been read.
func (r *reading) walk(ctx context.Context, use func(table.Row, float64) error) error {
	for _, path := range r.files {
		if err := r.walkFile(ctx, path, use); err != nil {
			return err
		}
	}
	if r.rows == 0 {
		return errors.New("it has no rows")
	}
	return nil
}

func (r *reading) walkFile(ctx context.Context, path string, use func(table.Row, float64) error) error {
	f, err := openFile(r.path, path)
	if err != nil {
		return raw.WithPath(path, err)
	}
	defer f.close()
	if r.names == nil {
		r.names = f.names()
		for _, name := range f.nested {
			r.log.Warn("skipping a column of lists or records; make a column of each part that matters", "column", name)
		}
	}
	if err := f.arrange(r.names, r.files[0]); err != nil {
		return raw.WithPath(path, err)
	}
	r.firstRows = append(r.firstRows, r.rows+1)
	r.expected += f.rows
	for cells, err := range f.records() {
		if err != nil {
			return raw.WithPath(path, err)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		r.rows++
		if len(r.sample) < table.SampleRows {
			r.sample = append(r.sample, table.Row{Line: r.rows, Cells: slices.Clone(cells)})
		}
		done := float64(r.rows) / float64(max(r.rows, r.expectedInAll()))
		if err := use(table.Row{Line: r.rows, Cells: cells}, done); err != nil {
			return err
		}
	}
	return nil
}

// expectedInAll takes the files that are still to come to be as long as the others.
func (r *reading) expectedInAll() int { return r.expected * len(r.files) / len(r.firstRows) }

func (r *reading) source() table.Source {
	return table.Source{
		Examples:     &raw.Examples{Name: r.path, Files: r.files},
		Names:        r.names,
		Sample:       r.sample,
		Notation:     cell.Notation{Mark: '.'},
		Place:        r.place,
		ExpectedRows: func(int) int { return r.expectedInAll() },
	}
}

// place names a row of the whole table by its own file.
func (r *reading) place(row int) string {
	if r.files[0] == r.path {
		return fmt.Sprint("row ", row)
	}
	file := sort.SearchInts(r.firstRows, row+1) - 1
	return fmt.Sprintf("%s, row %d", r.files[file], row-r.firstRows[file]+1)
}
