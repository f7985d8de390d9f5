// Package table turns rows of text cells into examples. CSV files, Parquet files and the
// rows that a service is sent all come through it, so they are understood alike.
//
// The first rows say what each column is for (columns.go, label_column.go, match.go). Every
// row is then read once. A cell that is a plain number is stored as one, and any other
// is kept as text (feature.go). Only at the end is each column settled as numbers, dates or
// categories (settle.go), so the result does not depend on the order of the rows. Categories
// that are hashed are the exception, since their texts must not be kept (hashed.go).
package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// SampleRows is how many rows a reader should look at before it chooses the columns.
const SampleRows = 1000

// A Source is a table that is about to be read.
type Source struct {
	// Examples has its Name and Files, and gets the rest.
	Examples *raw.Examples
	// Names is the header, or nil if there is none.
	Names []string
	// Sample has the first rows of data, at least one.
	Sample []Row
	// Notation is what the format itself says about decimal marks. A column's own numbers overrule it.
	Notation cell.Notation
	// Unrelated says that the rows come from different people, so none says how another is written.
	Unrelated bool
	// Place says where a row is, for messages, as in "line 7".
	Place func(line int) string
	// ExpectedRows guesses the number of rows in all, given the number so far.
	ExpectedRows func(soFar int) int

	// sampledFrom is the number of rows in the whole table, if only a sample of them is to be read.
	sampledFrom int
}

// A Reader gathers a table's rows.
type Reader struct {
	Source
	*columns
	options raw.Options
	// trained has the used columns of a model that prepares them, or is empty.
	trained schema.Table
	read    []*feature // one for each of columns.features
	labels  *labels    // nil if the examples are unlabelled
	rows    int
	doubts  doubts
	// roomCheckedAt is the number of values that there were when checkRoom last looked.
	roomCheckedAt int
}

// NewReader chooses the columns, and reads the sample. Add takes the rows after it.
func NewReader(source Source, o raw.Options) (*Reader, error) {
	chosen, err := chooseColumns(source.Names, source.Sample, o)
	if err != nil {
		return nil, err
	}
	return newReader(source, chosen, o)
}

func newReader(source Source, chosen *columns, o raw.Options) (*Reader, error) {
	r := &Reader{Source: source, columns: chosen, options: o}
	if o.Like != nil {
		r.trained = o.Like.Table.Used()
	}
	r.Examples.Shape = []int{len(r.features)}
	for at, column := range r.features {
		f := &feature{column: column, at: at, notation: r.freshNotation()}
		f.hash = r.knownHash(f)
		r.read = append(r.read, f)
	}
	if !o.Unlabelled {
		r.labels = newLabels(cellsOf(r.Sample, r.label), r.labelDeclared, o)
	}
	for _, row := range r.Sample {
		if err := r.Add(row); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// assumedFileBytes takes the place of the file's size when room is reserved. The first
// rows say little about the number of values, so the first allocation is kept small.
const assumedFileBytes = 1 << 17

// Add reads a row. It keeps none of the row's memory.
func (r *Reader) Add(row Row) error {
	if err := r.checkWidth(row); err != nil {
		return err
	}
	if r.repeatsHeader(row) {
		r.options.Logger().Info("skipping a repeat of the header", "at", r.Place(row.Line))
		return nil
	}
	if r.labels != nil {
		hasLabel, err := r.labels.add(r.Examples, row, r.label)
		if err != nil {
			return r.cellError(row.Line, r.label, err)
		}
		if !hasLabel {
			return nil
		}
	}
	if err := r.checkRoom(); err != nil {
		return err
	}
	width := len(r.read)
	if err := r.Examples.Reserve(width, width*r.ExpectedRows(r.rows), assumedFileBytes); err != nil {
		return err
	}
	for _, f := range r.read {
		x, err := r.readCell(f, row)
		if err != nil {
			return err
		}
		if r.Unrelated {
			f.notation = r.freshNotation()
		}
		if err := r.Examples.Add(x); err != nil {
			return err
		}
	}
	if r.id >= 0 {
		r.Examples.IDs = append(r.Examples.IDs, strings.Clone(row.Cells[r.id]))
	}
	r.noteDoubts(row)
	r.rows++
	if r.hashesCategories() {
		return r.hashColumnsOfWords()
	}
	return nil
}

// readCell returns the value of a feature's cell in the row that is being added.
func (r *Reader) readCell(f *feature, row Row) (float64, error) {
	if f.hash != nil {
		return r.hashCell(f, row)
	}
	return f.add(row, r.rows), nil
}

// rowsInTable counts those that a sample left out too.
func (r *Reader) rowsInTable() int {
	if r.sampledFrom > len(r.Sample) {
		return r.sampledFrom
	}
	return r.rows
}

// checkWidth refuses a row that lacks cells, or that has something where there is no column.
func (r *Reader) checkWidth(row Row) error {
	width := row.Width()
	if width > r.width || len(row.Cells) < r.width {
		return fmt.Errorf("%s ends at column %d, but the table has %d columns", r.Place(row.Line), width, r.width)
	}
	for _, column := range r.empty {
		if !cell.IsBlank(row.Cells[column]) {
			return fmt.Errorf("%s has a cell in column %d, which is empty above it", r.Place(row.Line), column+1)
		}
	}
	return nil
}

// repeatsHeader finds the place where two files were joined.
func (r *Reader) repeatsHeader(row Row) bool {
	if r.Names == nil || r.width < 2 {
		return false
	}
	// The second file may have started with a byte-order mark.
	sameStart := strings.TrimPrefix(row.Cells[0], "\ufeff") == r.names[0]
	if !sameStart || !slices.Equal(row.Cells[1:r.width], r.names[1:]) {
		return false
	}
	return Count(r.names, cell.IsNumber) < r.width // Numbers could be an example.
}

func (r *Reader) cellError(line, column int, err error) error {
	return fmt.Errorf("%s, %s: %w", r.Place(line), r.describe(column), err)
}

// Finish settles the columns, once every row has been added.
func (r *Reader) Finish() (*raw.Examples, error) {
	if r.rows == 0 && r.labels == nil {
		return nil, errors.New("it has a header, but no rows below it")
	}
	if r.rows == 0 {
		return nil, errors.New("no row has a label in " + r.describe(r.label) + "; trainer predict takes rows without one")
	}
	if r.sampledFrom == 0 { // Otherwise the rows are checked once they have all been read.
		if err := r.checkRows(); err != nil {
			return nil, err
		}
	}
	settled := map[int]raw.Column{}
	r.shareDecimalMark()
	for _, f := range r.read {
		column, err := r.settle(f)
		if err != nil {
			return nil, err
		}
		settled[f.column] = column
	}
	if r.labels != nil {
		if err := r.settleLabels(); err != nil {
			return nil, err
		}
	}
	r.Examples.DecimalMark = r.markInUse()
	r.recordColumns(settled)
	return r.Examples, nil
}

// recordColumns notes in the examples which columns they come from.
func (r *Reader) recordColumns(settled map[int]raw.Column) {
	e := r.Examples
	e.LabelAt = 1
	for _, column := range r.features {
		if r.hasHeader() {
			e.Columns = append(e.Columns, r.foldedName(column))
		}
		if column < r.label {
			e.LabelAt++
		}
	}
	if r.label >= 0 {
		e.Label = r.foldedName(r.label)
		e.LabelGuessed = r.labelGuessed
		e.LabelDeclared = r.labelDeclared
		e.LabelIsRating = r.labelIsRating
	}
	for column := range r.width {
		described, wasRead := settled[column]
		if !wasRead {
			described = raw.Column{Kind: schema.Skipped, At: -1, Why: r.unread[column]}
		}
		if !wasRead && described.Why == "" {
			continue
		}
		described.Name = r.foldedName(column)
		described.Title = r.title(column)
		described.BeforeLabel = column < r.label
		e.Table = append(e.Table, described)
	}
}

// title returns what people call a column.
func (c *columns) title(column int) string {
	if c.foldedName(column) == "" {
		return fmt.Sprint(column + 1)
	}
	return cell.SingleSpaced(c.names[column])
}
