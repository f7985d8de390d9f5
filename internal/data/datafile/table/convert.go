package table

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// A converter turns rows into examples one at a time, once a sample has settled the columns.
// It gives each cell the value that a Reader would.
type converter struct {
	*Reader
	settled []settledColumn // one for each of Reader.read
	example raw.Example
	// refused is the row that could not be converted, if there was one.
	refused *Row
}

type settledColumn struct {
	*feature
	*raw.Column
	// known has the values of some texts that are slow to read, such as dates.
	known map[string]float64
}

// maxKnownTexts bounds the texts that are remembered in all the columns together.
const maxKnownTexts = 100_000

// newConverter settles the columns from a sample of the rows.
func newConverter(source Source, sample []Row, chosen *columns, o raw.Options) (*converter, error) {
	source.Examples = &raw.Examples{Name: source.Examples.Name, Files: source.Examples.Files}
	source.Sample = sample
	expected := len(sample)
	source.ExpectedRows = func(int) int { return expected }
	r, err := newReader(source, chosen, o)
	if err != nil {
		return nil, err
	}
	e, err := r.Finish()
	if err != nil {
		return nil, err
	}
	c := &converter{Reader: r, settled: make([]settledColumn, len(r.read))}
	c.example.Values = make([]float64, len(r.read))
	c.example.Words = make([]string, len(r.read))
	for i := range e.Table {
		if column := &e.Table[i]; column.At >= 0 {
			c.settled[column.At] = settledColumn{feature: r.read[column.At], Column: column, known: map[string]float64{}}
		}
	}
	c.forgetSample()
	return c, nil
}

// forgetSample keeps only what the sample settled. Its rows will be counted with the others.
func (c *converter) forgetSample() {
	e := c.Examples
	if e.Floats != nil {
		e.Floats = []float64{}
	}
	e.Bytes = nil
	e.Labels = nil
	e.IDs = nil
	c.Sample = nil
	c.rows = 0
	c.doubts = doubts{}
	if c.labels != nil {
		c.labels.withoutLabel = 0
	}
	for _, column := range c.settled {
		column.Missing = 0
		column.missingHashed = 0
		column.Words = nil
		column.texts = nil
		column.textOf = nil
	}
}

// convert sets c.example from a row, unless the row is not an example.
func (c *converter) convert(row Row) (isExample bool, err error) {
	if err := c.checkWidth(row); err != nil {
		return false, err
	}
	if c.repeatsHeader(row) {
		return false, nil
	}
	if c.labels != nil {
		hasLabel, err := c.convertLabel(row)
		if err != nil {
			return false, c.cellError(row.Line, c.label, err)
		}
		if !hasLabel {
			return false, nil
		}
	}
	for at := range c.settled {
		c.example.Values[at], err = c.convertCell(&c.settled[at], row)
		if err != nil {
			return false, err
		}
	}
	if c.id >= 0 {
		c.example.ID = row.Cells[c.id]
	}
	c.noteDoubts(row)
	c.rows++
	return true, nil
}

func (c *converter) convertLabel(row Row) (hasLabel bool, err error) {
	e := c.Examples
	contents := row.Cells[c.label]
	class, known := e.ClassOf(contents)
	if known {
		c.example.Class = class
		c.example.Number = e.Numbers[class]
		return true, nil
	}
	if c.labels.skipIfMissing(contents, row.Line) {
		return false, nil
	}
	class, number, err := e.NewClass(contents)
	if err == nil && c.labels.notation != nil {
		number, err = c.labels.numberOf(contents)
	}
	if err != nil {
		return false, err
	}
	if class != raw.Unlisted {
		e.Numbers[class] = number
	}
	c.example.Class = class
	c.example.Number = number
	return true, nil
}

// numberOf reads a label as the sample's were read, which were all numbers.
func (l *labels) numberOf(contents string) (float64, error) {
	texts := []text{{contents: contents, rows: 1}}
	s := surveyTexts(texts, 1, *l.notation)
	numbers, _, err := numbersOf(texts, s, labelRemedy)
	if err != nil {
		return 0, err
	}
	if math.IsNaN(numbers[0]) {
		return 0, notFiniteLabel(contents)
	}
	l.unit, _, err = unitOf(texts, s, l.unit)
	return numbers[0], err
}

func (c *converter) convertCell(column *settledColumn, row Row) (x float64, err error) {
	contents := row.Cells[column.column]
	switch {
	case column.Kind == schema.Skipped:
		return 0, nil
	case column.idsIfWhole && column.isQuantity(contents):
		err = fmt.Errorf("%.40q is not whole, as the column's ids are; list the columns of ids in --categorical", contents)
	case column.hash != nil:
		return c.hashCell(column.feature, row)
	case column.Kind == schema.Category:
		x, err = c.convertCategory(column, contents)
	default:
		x, err = c.convertQuantity(column, contents)
	}
	if err != nil {
		return 0, c.cellError(row.Line, column.column, err)
	}
	return x, nil
}

// isQuantity reports whether a cell is a number that no id would be.
func (f *feature) isQuantity(contents string) bool {
	x, isPlain := f.parsePlain(contents)
	return isPlain && isFraction(x) || cell.IsAmbiguous(contents)
}

func (c *converter) convertCategory(column *settledColumn, contents string) (float64, error) {
	var word string
	x, isPlain := column.parsePlain(contents)
	switch {
	case isPlain:
		word = cell.NumberCategory(x)
	case utf8.ValidString(contents):
		word = cell.WordCategory(contents)
	default:
		return 0, fmt.Errorf("%.40q %w", contents, raw.ErrNotUTF8)
	}
	if word == "" {
		column.Missing++
	}
	c.example.Words[column.At] = word
	return raw.KeyOf(word), nil
}

// convertQuantity reads a number or a date. It returns NaN for one that is missing.
func (c *converter) convertQuantity(column *settledColumn, contents string) (x float64, err error) {
	x, known := column.known[contents]
	if !known && column.Kind == schema.Number {
		x, err = column.notation.Parse(contents)
		isBarePercentage := column.Unit == "%" && x > 1
		switch {
		case err == nil && isBarePercentage:
			return 0, errNoPercentSign
		case err == nil && math.Abs(x) <= math.MaxFloat32:
			return x, nil
		}
	}
	if !known {
		x, err = c.convertText(column, contents)
		if err != nil {
			return 0, err
		}
		if len(column.known) < maxKnownTexts/len(c.settled) {
			column.known[strings.Clone(contents)] = x
		}
	}
	if math.IsNaN(x) {
		column.Missing++
	}
	return x, nil
}

// convertText reads a cell of a number or a date that is not a plain number.
func (c *converter) convertText(column *settledColumn, contents string) (float64, error) {
	texts := []text{{contents: contents, rows: 1}}
	s := surveyTexts(texts, 1, column.notation)
	m := s.meanings[0]
	if column.Kind == schema.Date {
		if m.form == dateForm {
			column.Order = cmp.Or(column.Order, m.date.OnlyOrder())
		}
		return secondsOf(m, contents, column.Order)
	}
	remedy := strayRemedy
	if like := c.options.Like; like != nil {
		remedy = ""
		if like.Pixels && m.form == missingForm {
			return 0, errors.New("a pixel is missing")
		}
	}
	numbers, _, err := numbersOf(texts, s, remedy)
	if err != nil {
		return 0, err
	}
	column.Unit, _, err = unitOf(texts, s, column.Unit)
	return numbers[0], err
}

// finish completes the description, once every row has been converted.
func (c *converter) finish() error {
	for _, column := range c.settled {
		column.Missing += column.missingHashed
	}
	return c.checkRows()
}
