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

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/datafile/table"
)

var (
	errNoRows     = errors.New("it has no rows")
	errOnlyHeader = errors.New("it has a header, but no rows below it")
)

// Part reads a table into memory.
func Part(file raw.File) raw.Part {
	return func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
		e, err := read(ctx, file, o)
		return e, raw.WithPath(file.Path(), raw.SuggestStream(err, o))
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
		Examples:     &raw.Examples{Name: file.Path(), Files: []string{file.Path()}},
		Names:        top.names(),
		Sample:       top.data,
		Notation:     rows.notation(),
		Place:        func(line int) string { return fmt.Sprint("line ", line) },
		ExpectedRows: func(soFar int) int { return expectedRows(stream, soFar) },
	}, o)
	if err != nil {
		return nil, err
	}
	for {
		r, err := rows.next()
		if err == io.EOF {
			rows.warnOfEmptyRows(o)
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
		return sections{}, errNoRows
	}
	uncomment(&sample[0], rows.Comma)
	top, err := findHeader(sample, newClues(o))
	if err != nil {
		return sections{}, err
	}
	if len(top.data) == 0 {
		return sections{}, errOnlyHeader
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
