package table

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

const strayRemedy = "; mend the cell or leave it empty, or give the column to --categorical or --ignore-columns"

// settle decides what a column holds, and writes the values of its texts.
func (r *Reader) settle(f *feature) (raw.Column, error) {
	like := r.trained
	f.indexOf = nil
	o := r.options
	switch {
	case f.hash != nil:
		return r.asHashed(f)
	case len(like) > 0 && like[f.at].Kind == schema.Category:
		return r.asCategories(f)
	case len(like) > 0 && like[f.at].Kind == schema.Date:
		return r.asDates(f, r.survey(f), cell.Order(like[f.at].Order))
	case o.Like != nil:
		return r.asNumbers(f, r.survey(f), "")
	case r.isDeclared(f):
		column, err := r.asCategories(f)
		column.Declared = true
		return column, err
	}

	s := r.survey(f)
	switch {
	case s.mostly(dateForm):
		return r.asDates(f, s, "")
	case r.holdsWholeIDs(f, s) && !r.countsRows(f):
		f.idsIfWhole = true
		return r.asCategories(f)
	case s.rows[wordForm]+s.rows[dateForm] == 0:
		return r.asNumbersOrIDs(f, s)
	case s.hasStrays() && r.holdsMeasurements(f, s):
		return r.asNumbers(f, s, strayRemedy)
	}
	r.warnOfNumbersInWords(f, s)
	return r.asCategories(f)
}

// isDeclared reports whether a column holds categories whatever its cells are.
func (r *Reader) isDeclared(f *feature) bool {
	return slices.Contains(r.categorical, f.column) || r.isRatingsID(f.column)
}

func (r *Reader) survey(f *feature) survey { return surveyTexts(f.texts, r.rows, f.notation) }

// valueAt returns the place of an example's value for a feature.
func (r *Reader) valueAt(f *feature, example int) int { return example*len(r.read) + f.at }

func (r *Reader) holdsMeasurements(f *feature, s survey) bool {
	var test measureTest
	for example := range r.rows {
		if f.textIn(example) == noText {
			test.add(r.Examples.At(r.valueAt(f, example)))
		}
	}
	for _, m := range s.meanings {
		if m.form == numberForm {
			test.add(m.number)
		}
	}
	return test.isMeasuring
}

// asNumbers refuses any text that is not a number or missing. remedy ends that message.
func (r *Reader) asNumbers(f *feature, s survey, remedy string) (raw.Column, error) {
	column := raw.Column{Kind: schema.Number, At: f.at, Missing: s.rows[missingForm]}
	like := r.options.Like
	if len(r.trained) > 0 {
		column.Unit = r.trained[f.at].Unit
	}
	values, line, err := numbersOf(f.texts, s, remedy)
	if err == nil && (!r.Unrelated || column.Unit != "") {
		column.Unit, line, err = unitOf(f.texts, s, column.Unit)
	}
	if err != nil {
		return column, r.cellError(line, f.column, err)
	}
	if err := r.checkPercentages(f, column.Unit); err != nil {
		return column, err
	}
	if column.Missing > 0 && like != nil && like.Pixels {
		first := slices.IndexFunc(s.meanings, func(m meaning) bool { return m.form == missingForm })
		return column, r.cellError(f.texts[first].firstLine, f.column, errors.New("a pixel is missing"))
	}
	return column, r.replaceTexts(f, values)
}

// numbersOf returns the value of each text, which is NaN for a missing one. With an
// error, it returns the line at fault.
func numbersOf(texts []text, s survey, remedy string) (values []float64, line int, err error) {
	for i, m := range s.meanings {
		t := texts[i]
		switch {
		case m.form == missingForm:
			m.number = math.NaN()
		case m.form != numberForm && !utf8.ValidString(t.contents):
			return nil, t.firstLine, fmt.Errorf("%.40q %w", t.contents, raw.ErrNotUTF8)
		case m.form != numberForm:
			return nil, t.firstLine, fmt.Errorf("%.40q is not a number%s", t.contents, remedy)
		case m.err != nil:
			return nil, t.firstLine, m.err
		}
		values = append(values, m.number)
	}
	return values, 0, nil
}

// replaceTexts writes the value of each text into the examples that have it.
func (r *Reader) replaceTexts(f *feature, values []float64) error {
	if len(values) == 0 {
		return nil
	}
	if err := r.Examples.ToFloats(); err != nil {
		return err
	}
	for example, index := range f.textOf {
		if index != noText {
			r.Examples.Floats[r.valueAt(f, example)] = values[index]
		}
	}
	return nil
}

// asCategories replaces every value, numbers too, with an index into the column's words.
func (r *Reader) asCategories(f *feature) (raw.Column, error) {
	if r.hashesCategories() {
		return r.asHashed(f)
	}
	column := raw.Column{Kind: schema.Category, At: f.at}
	column.IDOnly = r.options.IDs || r.options.IDsIfRatings && r.ratings != nil
	if err := r.Examples.ToFloats(); err != nil {
		return column, err
	}
	indexOf := make(map[string]float64, len(f.texts))
	index := func(word string) float64 {
		known, isKnown := indexOf[word]
		if !isKnown {
			known = float64(len(column.Words))
			indexOf[word] = known
			column.Words = append(column.Words, word)
		}
		return known
	}
	for example := range r.rows {
		if f.textIn(example) == noText {
			value := &r.Examples.Floats[r.valueAt(f, example)]
			*value = index(cell.NumberCategory(*value))
		}
	}
	values := make([]float64, len(f.texts))
	for i, t := range f.texts {
		if !utf8.ValidString(t.contents) {
			return column, r.cellError(t.firstLine, f.column, fmt.Errorf("%.40q %w", t.contents, raw.ErrNotUTF8))
		}
		word := cell.WordCategory(t.contents)
		if word == "" {
			column.Missing += t.rows
		}
		values[i] = index(word)
	}
	return column, r.replaceTexts(f, values)
}
