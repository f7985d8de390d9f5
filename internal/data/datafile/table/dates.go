package table

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

const writeISO = "write the dates as in 2024-12-31, or give the column to --ignore-columns"

// asDates turns a column into seconds since 1970. The order of day and month comes from
// the column itself. If no cell shows it, it is that of the training data, if any.
func (r *Reader) asDates(f *feature, s survey, trained cell.Order) (raw.Column, error) {
	column := raw.Column{Kind: schema.Date, At: f.at, Missing: s.rows[missingForm]}
	for _, m := range s.meanings {
		if m.form == dateForm && !r.Unrelated {
			column.Order = cmp.Or(column.Order, m.date.OnlyOrder())
		}
	}
	column.Order = cmp.Or(column.Order, trained)
	r.warnOfDates(f, s, column.Order, trained)

	var values []float64
	for i, m := range s.meanings {
		order := column.Order
		if r.Unrelated && m.form == dateForm {
			order = cmp.Or(m.date.OnlyOrder(), trained)
		}
		seconds, err := secondsOf(m, f.texts[i].contents, order)
		if err != nil {
			return column, r.cellError(f.texts[i].firstLine, f.column, err)
		}
		values = append(values, seconds)
	}
	for example := range r.rows {
		if f.textIn(example) == noText {
			number := r.Examples.At(r.valueAt(f, example))
			return column, r.cellError(f.firstNumberLine, f.column, fmt.Errorf("%v is not a date; %s", number, writeISO))
		}
	}
	return column, r.replaceTexts(f, values)
}

// warnOfDates prints the guesses that the dates rest on.
func (r *Reader) warnOfDates(f *feature, s survey, order, trained cell.Order) {
	log := r.options.Logger().With("column", r.title(f.column))
	if trained != "" && order != trained {
		log.Warn(fmt.Sprintf("reading the dates as %s, as some of them must be, though the training data's were %s", order, trained))
	}
	if slices.ContainsFunc(s.meanings, func(m meaning) bool { return m.date.ShortYear }) {
		log.Warn(fmt.Sprintf("taking the last two digits of each date for a year from %d to %d",
			cell.LastShortYear-99, cell.LastShortYear))
	}
}

func secondsOf(m meaning, contents string, order cell.Order) (float64, error) {
	switch {
	case m.form == missingForm:
		return math.NaN(), nil
	case m.form != dateForm:
		return 0, fmt.Errorf("%.40q is not a date; %s", contents, writeISO)
	case order == "" && m.date.NeedsOrder():
		return 0, fmt.Errorf("%q may have the day or the month first, and no other date shows which; %s", contents, writeISO)
	}
	date, fits := m.date.In(order)
	if !fits {
		return 0, fmt.Errorf("%q is not %s, as other dates are; %s", contents, order, writeISO)
	}
	return float64(date.Unix()), nil
}
