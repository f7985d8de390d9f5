package table

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
)

// A form is what a text looks like.
type form int

const (
	wordForm form = iota
	missingForm
	numberForm
	dateForm
	forms // the number of them
)

// A meaning is what a text stands for, unless its column is one of categories.
type meaning struct {
	form   form
	number float64
	unit   string
	date   cell.Date
	// err says why a text in the form of a number cannot be read as one.
	err error
}

func meaningOf(contents string, notation cell.Notation) meaning {
	if cell.IsMissing(contents) || cell.IsInfinite(contents) {
		return meaning{form: missingForm}
	}
	if cell.IsNumber(contents) {
		return numberMeaning(contents, "", notation)
	}
	number, unit, isAmount := cell.SplitAmount(contents)
	if isAmount {
		return numberMeaning(number, unit, notation)
	}
	hours, clockUnit, isClock := cell.ParseClock(contents)
	if isClock {
		return meaning{form: numberForm, number: hours, unit: clockUnit}
	}
	date, isDate := cell.ParseDate(contents)
	if isDate {
		return meaning{form: dateForm, date: date}
	}
	return meaning{form: wordForm}
}

func numberMeaning(digits, unit string, notation cell.Notation) meaning {
	x, err := notation.Parse(digits)
	if err != nil && (unit == "$" || unit == "£") && strings.Contains(digits, ",") {
		// Where these signs are written, a comma separates thousands.
		withPoint := cell.Notation{Mark: '.'}
		x, err = withPoint.Parse(digits)
	}
	if err == nil && math.Abs(x) > math.MaxFloat32 {
		err = fmt.Errorf("%v is not a finite 32-bit number", x)
	}
	if unit == "%" {
		// Moving the point in the text makes 12.3% exactly the number that 0.123 is.
		x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'f', -1, 64)+"e-2", 64)
	}
	return meaning{form: numberForm, number: x, unit: unit, err: err}
}

// A survey is what the cells of a column mean.
type survey struct {
	// meanings has one for each text. It is cut short if the texts are clearly words.
	meanings []meaning
	rows     [forms]int
	distinct [forms]int // of the texts
}

// surveyTexts takes the number of rows in all. Those with no text have plain numbers.
func surveyTexts(texts []text, rows int, notation cell.Notation) survey {
	var s survey
	s.rows[numberForm] = rows
	for _, t := range texts {
		s.rows[numberForm] -= t.rows
	}
	for _, t := range texts {
		// Trying every form on a million words would take long, and could change nothing.
		if s.distinct[wordForm] > SampleRows && s.rows[wordForm] > s.rows[numberForm]+s.rows[dateForm] {
			s.rows[wordForm] += t.rows
			continue
		}
		m := meaningOf(t.contents, notation)
		s.meanings = append(s.meanings, m)
		s.rows[m.form] += t.rows
		s.distinct[m.form]++
	}
	return s
}

// mostly reports whether over half of the cells that are not missing have a form.
func (s survey) mostly(f form) bool {
	return 2*s.rows[f] > s.rows[wordForm]+s.rows[numberForm]+s.rows[dateForm]
}

// hasStrays reports whether a column of numbers has a few other cells, which look like slips.
func (s survey) hasStrays() bool {
	others := s.rows[wordForm] + s.rows[dateForm]
	few := s.distinct[wordForm]+s.distinct[dateForm] <= 3 || 20*others <= s.rows[numberForm]
	return others > 0 && few && s.mostly(numberForm)
}

// fewValues is how many different whole numbers a column may have, and still be codes.
const fewValues = 20

// A measureTest is given numbers, and tells measurements from codes.
type measureTest struct {
	seen        map[float64]bool
	isMeasuring bool
}

func (m *measureTest) add(x float64) {
	if m.isMeasuring {
		return
	}
	if m.seen == nil {
		m.seen = map[float64]bool{}
	}
	m.seen[x] = true
	m.isMeasuring = x != math.Trunc(x) || len(m.seen) > fewValues
}
