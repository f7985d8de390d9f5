// Package csv reads tables of text, as people and their programs save them. Each row is
// one example.
//
// The layout is worked out from a sample of the first rows: the separator (separator.go),
// and then the titles and the header (header.go). Package table reads the rows below them.
package csv

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/datafile/table"
)

// Part reads a table.
func Part(file raw.File) raw.Part {
	return func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
		e, err := read(ctx, file, o)
		return e, raw.WithPath(file.Path(), err)
	}
}

func read(ctx context.Context, file raw.File, o raw.Options) (*raw.Examples, error) {
	stream, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	if err := raw.CheckSize(float64(stream.Size), float64(stream.Size)); err != nil {
		return nil, err
	}
	o.Log = o.Logger().With("file", file.Path())
	rows, err := openRows(stream, o.Encoding)
	if err != nil {
		return nil, err
	}
	top, err := readTop(rows, o)
	if err != nil {
		return nil, err
	}
	reader, err := table.NewReader(table.Source{
		Examples: &raw.Examples{Name: file.Path(), Files: []string{file.Path()}},
		Names:    top.names(),
		Sample:   top.data,
		// Semicolons are the separator where a point marks thousands.
		Notation:     cell.Notation{PointIsDecimal: rows.Comma != ';'},
		Place:        func(line int) string { return fmt.Sprint("line ", line) },
		ExpectedRows: func(soFar int) int { return expectedRows(stream, soFar) },
	}, o)
	if err != nil {
		return nil, err
	}
	for {
		r, err := rows.next()
		if err == io.EOF {
			if o.Unlabelled && rows.emptyBetween > 0 {
				o.Log.Warn("skipping rows whose cells are all empty; the row numbers do not count them", "rows", rows.emptyBetween)
			}
			return reader.Finish()
		}
		if err != nil {
			return nil, err
		}
		if err := reader.Add(r); err != nil {
			return nil, err
		}
	}
}

// readTop reads the first rows, and sorts them into titles, header and data.
func readTop(rows *rowReader, o raw.Options) (sections, error) {
	sample, err := rows.sample(table.SampleRows)
	if err != nil {
		return sections{}, err
	}
	if len(sample) == 0 {
		return sections{}, errors.New("it has no rows")
	}
	uncomment(&sample[0], rows.Comma)
	top, err := findHeader(sample, newClues(o))
	if err != nil {
		return sections{}, err
	}
	if len(top.data) == 0 {
		return sections{}, errors.New("it has a header, but no rows below it")
	}
	if len(top.titles) > 0 {
		o.Log.Info("skipping a title", "last_line", top.titles[len(top.titles)-1].Line)
	}
	return top, nil
}

// expectedRows guesses the number of rows in the whole file, from how much of it has been
// read. It adds a tenth to spare.
func expectedRows(stream *raw.Stream, soFar int) int {
	bytesRead := max(1, stream.BytesRead())
	return int(1.1 * float64(soFar) * float64(stream.Size) / float64(bytesRead))
}
