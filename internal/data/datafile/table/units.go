package table

import (
	"errors"
	"fmt"
	"regexp"
)

// unitOf returns the one sign, such as $, that a column's numbers have. It must be the
// training data's, if that had one. With an error, it returns the line at fault.
func unitOf(texts []text, s survey, trained string) (unit string, line int, err error) {
	unit = trained
	for i, m := range s.meanings {
		switch {
		case m.unit == "":
		case unit == "":
			unit = m.unit
		case m.unit != unit:
			const format = "%.40q is in %s, but other cells are in %s; use one unit"
			return "", texts[i].firstLine, fmt.Errorf(format, texts[i].contents, m.unit, unit)
		}
	}
	return unit, 0, nil
}

var errNoPercentSign = errors.New("the number has no % sign, which other cells have; add it")

// checkPercentages refuses a bare 50 among percentages, which could be 50% or 5000%.
func (r *Reader) checkPercentages(f *feature, unit string) error {
	if unit != "%" || f.firstLargeLine == 0 {
		return nil
	}
	return r.cellError(f.firstLargeLine, f.column, errNoPercentSign)
}

// measured matches a number with a short word after it, such as 50 kg.
var measured = regexp.MustCompile(`^[<>~]? ?-?[0-9][0-9.,]* ?\pL{0,8}$`)

// warnOfNumbersInWords points out a column that becomes many categories, but looks like measurements.
func (r *Reader) warnOfNumbersInWords(f *feature, s survey) {
	numberLike := s.rows[numberForm]
	for i, m := range s.meanings {
		if m.form == wordForm && measured.MatchString(f.texts[i].contents) {
			numberLike += f.texts[i].rows
		}
	}
	many := s.distinct[wordForm] > fewValues || r.holdsMeasurements(f, s)
	if many && 2*numberLike > r.rows {
		r.options.Logger().Warn("taking " + r.describe(f.column) + " for words, though most of its cells have a number; " +
			"if they are quantities, leave only the numbers")
	}
}
