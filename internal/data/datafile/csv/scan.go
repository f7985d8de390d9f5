package csv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/datafile/table"
)

// StreamedPart reads the files as one table, which messages call name. It needs Options.Stream.
func StreamedPart(name string, files []string) raw.Part {
	return func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
		o.Log = o.Logger().With("file", name)
		walk := func(log *slog.Logger, use func(table.Row, float64) error) (table.Source, error) {
			w := &walker{name: name, files: files, options: o, use: use}
			w.options.Log = log
			return w.walk(ctx)
		}
		run := func(sink raw.Sink) (*raw.Examples, error) { return table.Scan(walk, o, sink) }
		e, err := o.Stream(ctx, raw.Scan{Name: name, Files: files, Run: run}, o)
		return e, raw.WithPath(name, err)
	}
}

// linesInAFile is more than any file has. A row's Line is its own, plus this much for each earlier file.
const linesInAFile = 1 << 40

// A walker makes one pass over the files.
type walker struct {
	name    string
	files   []string
	options raw.Options
	use     func(row table.Row, done float64) error

	source                table.Source // Its Examples is nil until the first row of data.
	firstFile             string       // that has any data
	bytesDone, bytesInAll int64
}

func (w *walker) walk(ctx context.Context) (table.Source, error) {
	for _, path := range w.files {
		info, err := os.Stat(path)
		if err != nil {
			return table.Source{}, raw.WithPath(path, err)
		}
		w.bytesInAll += info.Size()
	}
	var whyEmpty error
	for number, path := range w.files {
		err := w.walkFile(ctx, number)
		if errors.Is(err, errNoRows) || errors.Is(err, errOnlyHeader) {
			whyEmpty = err // Programs that write a table in parts often leave some empty.
			continue
		}
		if fromUse, ok := errors.AsType[useError](err); ok {
			return table.Source{}, fromUse.error
		}
		if err != nil {
			return table.Source{}, raw.WithPath(path, err)
		}
	}
	if w.source.Examples == nil {
		return table.Source{}, whyEmpty
	}
	return w.source, nil
}

// A useError came from the walk's user, and names any file at fault itself.
type useError struct{ error }

func (w *walker) walkFile(ctx context.Context, number int) error {
	folder := filepath.Dir(w.files[number])
	file := raw.File{Dir: os.DirFS(folder), Root: folder, Name: filepath.Base(w.files[number]), AnySize: true}
	stream, err := file.Open(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer func() { w.bytesDone += stream.Size }()
	rows, err := openRows(stream, w.options.Encoding)
	if err != nil {
		return err
	}
	first, order, err := w.readTop(rows, number)
	if err != nil {
		return err
	}

	arranged := make([]string, 0, len(order))
	for {
		var row table.Row
		if len(first) > 0 {
			row, first = first[0], first[1:]
		} else if row, err = rows.next(); err == io.EOF {
			rows.warnOfEmptyRows(w.options)
			return nil
		} else if err != nil {
			return err
		}
		row.Line += number * linesInAFile
		// A row that is too short stays as it is, and is refused for that.
		if order != nil && len(row.Cells) >= len(order) {
			arranged = arranged[:0]
			for _, column := range order {
				arranged = append(arranged, row.Cells[column])
			}
			arranged = append(arranged, row.Cells[len(order):]...)
			row.Cells = arranged
		}
		if err := w.use(row, float64(w.bytesDone+stream.BytesRead())/float64(w.bytesInAll)); err != nil {
			return useError{err}
		}
	}
}

// readTop returns a file's first rows of data. If its columns are not in the order of the
// first file's, order has the place in this file of each of those.
func (w *walker) readTop(rows *rowReader, number int) (data []table.Row, order []int, err error) {
	if w.source.Examples != nil {
		return w.readLaterTop(rows)
	}
	top, err := readTop(rows, w.options)
	if err != nil {
		return nil, nil, err
	}
	w.firstFile = w.files[number]
	w.source = table.Source{
		Examples: &raw.Examples{Name: w.name, Files: w.files},
		Names:    top.names(),
		Sample:   top.data,
		Notation: rows.notation(),
		Place:    w.place,
	}
	return top.data, nil, nil
}

// readLaterTop takes a file that has the first file's header, in any order, or has none, as
// the parts that split makes.
func (w *walker) readLaterTop(rows *rowReader) (data []table.Row, order []int, err error) {
	const maxTitleRows = 20
	sample, err := rows.sample(maxTitleRows)
	if err != nil || len(sample) == 0 {
		return sample, nil, err
	}
	if w.source.Names == nil {
		if isHeader(sample[0], sample[1:], nil) {
			return nil, nil, fmt.Errorf("it has a header, but %s has none; the first part must name the columns", w.firstFile)
		}
		return sample, nil, nil
	}
	uncomment(&sample[0], rows.Comma)
	wanted := foldedNames(w.source.Names)
	for i := range sample {
		header := alignHeader(sample[i], sample[i+1:])
		names := foldedNames(sections{header: header}.names())
		shared := table.Count(names, func(name string) bool { return name != "" && slices.Contains(wanted, name) })
		if slices.Equal(names, wanted) {
			return sample[i+1:], nil, nil
		}
		if 2*shared > len(wanted) && table.Count(names, isValue) < shared {
			order, err = w.findColumns(names, wanted)
			return sample[i+1:], order, err
		}
	}
	if isHeader(sample[0], sample[1:], wanted) {
		order, err = w.findColumns(foldedNames(sample[0].Cells), wanted)
		return sample[1:], order, err
	}
	return sample, nil, nil
}

// isHeader recognises a later file's header, even if most of its names are not those that are wanted.
// It has no values. One of its words is the name of its column, or stands above nothing but numbers.
func isHeader(first table.Row, below []table.Row, wanted []string) bool {
	if table.Count(first.Cells, isValue) > 0 {
		return false
	}
	for column, name := range foldedNames(first.Cells) {
		lacksNumber := func(r table.Row) bool { return column >= len(r.Cells) || !cell.IsNumber(r.Cells[column]) }
		isAboveNumbers := len(below) > 0 && !slices.ContainsFunc(below, lacksNumber)
		isWanted := column < len(wanted) && name == wanted[column]
		if !cell.IsMissing(name) && (isAboveNumbers || isWanted) {
			return true
		}
	}
	return false
}

func foldedNames(names []string) []string {
	var folded []string
	for _, name := range names[:table.Row{Cells: names}.Width()] {
		folded = append(folded, cell.Fold(name))
	}
	return folded
}

// findColumns returns the place among names of each that is wanted.
func (w *walker) findColumns(names, wanted []string) (order []int, err error) {
	const rule = "all parts need the same columns"
	for _, name := range wanted {
		at := slices.Index(names, name)
		if at < 0 || slices.Contains(order, at) {
			return nil, fmt.Errorf("it has no column %.40q, which %s has; %s", name, w.firstFile, rule)
		}
		order = append(order, at)
	}
	if len(names) != len(wanted) {
		return nil, fmt.Errorf("it has %d columns, but %s has %d; %s", len(names), w.firstFile, len(wanted), rule)
	}
	return order, nil
}

// place names a row by its own file, unless that is all that the user named.
func (w *walker) place(line int) string {
	file := w.files[line/linesInAFile]
	if file == w.name {
		return fmt.Sprint("line ", line)
	}
	return fmt.Sprintf("%s, line %d", file, line%linesInAFile)
}
