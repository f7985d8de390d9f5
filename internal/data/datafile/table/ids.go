package table

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

var (
	// idName matches names such as patient_id, CustomerID and id number.
	idName = regexp.MustCompile(`(?i:(^|[ _.-])(id|uuid|guid)$|^id[ _.-])|[a-z]I[Dd]$`)
	// serialName matches names that ids have, but that some measurements have too.
	serialName = regexp.MustCompile(`(?i)(number|[ _.-](no|nr|num|key)\.?|^no\.?|^#|^row|^rownames)$`)
)

// asNumbersOrIDs takes a column that has nothing but numbers. One that only tells the rows
// apart is skipped, since a model would learn from it how the file was sorted.
func (r *Reader) asNumbersOrIDs(f *feature, s survey) (raw.Column, error) {
	name := ""
	if r.hasHeader() {
		name = strings.TrimSpace(r.names[f.column])
	}
	mayBeIDs := r.rows >= rowsForAPattern && len(r.read) > 1
	if mayBeIDs && idName.MatchString(name) {
		return r.asNamedIDs(f, s)
	}
	column, err := r.asNumbers(f, s, "")
	if err != nil || !mayBeIDs {
		return column, err
	}
	numbers := r.serialNumbers(f, math.Inf(1))
	leadsInOrder := numbers.distinct && numbers.rising && f.at == 0 && name == ""
	// A name such as userid ends as paid does, so it counts only if the numbers rise.
	endsInID := strings.HasSuffix(strings.ToLower(name), "id")
	namedSerial := numbers.distinct && (numbers.rising && endsInID || (numbers.rising || f.at == 0) && serialName.MatchString(name))
	if numbers.countTo(r.rowsInTable()) || leadsInOrder || namedSerial {
		column.Kind = schema.Skipped
		column.Why = "it only numbers the rows"
	}
	return column, nil
}

// asNamedIDs takes a column that is named like an id. If its values repeat, they name
// something that the rows have in common, such as a shop.
func (r *Reader) asNamedIDs(f *feature, s survey) (raw.Column, error) {
	if r.options.CodesAreCategories || r.options.WantsIDs() {
		return r.asCategories(f) // They are skipped later if they turn out to be mostly different.
	}
	column, err := r.asNumbers(f, s, "")
	if err != nil {
		return column, err
	}
	distinct := map[float64]bool{}
	for example := range r.rows {
		x := r.Examples.At(r.valueAt(f, example))
		if !math.IsNaN(x) {
			distinct[x] = true
		}
	}
	if 2*len(distinct) > r.rows {
		column.Kind = schema.Skipped
		column.Why = "it holds ids"
		return column, nil
	}
	r.options.Logger().Warn("taking " + r.describe(f.column) + " for quantities; if its numbers are codes, give it to --categorical")
	return column, nil
}

// holdsWholeIDs reports whether a model of ids takes a column's numbers for categories. They
// must be whole, with no unit, and not times. If the user listed the categories, the list decides.
func (r *Reader) holdsWholeIDs(f *feature, s survey) bool {
	isFeature := func(column int) bool { return column != r.label }
	isListed := slices.ContainsFunc(r.categorical, isFeature)
	if !r.options.WantsIDs() || isListed || !s.mostly(numberForm) || r.holdsUnixTimes(f) {
		return false
	}
	if slices.ContainsFunc(s.meanings, func(m meaning) bool { return m.unit != "" || isFraction(m.number) }) {
		return false
	}
	if slices.ContainsFunc(f.texts, func(t text) bool { return cell.IsAmbiguous(t.contents) }) {
		return false // 1,234 is a quantity, whichever it means.
	}
	for example := range r.rows {
		if isFraction(r.Examples.At(r.valueAt(f, example))) {
			return false
		}
	}
	return true
}

// holdsUnixTimes takes a column of numbers, and goes by its name. If it has none, or one that
// only hints at a time, its numbers must all be times.
func (r *Reader) holdsUnixTimes(f *feature) bool {
	name := r.foldedName(f.column)
	if timeName.MatchString(name) {
		return true
	}
	if name != "" && !timeWord.MatchString(name) {
		return false
	}
	times := 0
	for example := range r.rows {
		if f.textIn(example) != noText {
			continue
		}
		if !isUnixTime(r.Examples.At(r.valueAt(f, example))) {
			return false
		}
		times++
	}
	return 2*times > r.rows
}

// isUnixTime accepts seconds, milliseconds or microseconds since 1970 that come to between 1990 and 2040.
func isUnixTime(x float64) bool {
	isInRange := func(perSecond float64) bool { return x/perSecond >= secondsTo1990 && x/perSecond < secondsTo2040 }
	return isInRange(1) || isInRange(1e3) || isInRange(1e6)
}

// countsRows reports whether a column only numbers the rows.
func (r *Reader) countsRows(f *feature) bool {
	return r.rows >= rowsForAPattern && f.texts == nil && r.serialNumbers(f, float64(r.rowsInTable())).countTo(r.rowsInTable())
}

// serial describes a column's numbers. The other fields are set only if distinct is.
type serial struct {
	distinct  bool // They are whole, and no two are alike.
	rising    bool
	low, high float64
}

// countTo reports whether the numbers are those of so many rows, counted from 0 or from 1.
func (s serial) countTo(rows int) bool {
	return s.distinct && (s.low == 0 || s.low == 1) && s.high-s.low == float64(rows-1)
}

// serialNumbers gives up at a number above the limit.
func (r *Reader) serialNumbers(f *feature, limit float64) serial {
	found := serial{distinct: true, rising: true, low: math.Inf(1), high: math.Inf(-1)}
	seen := map[float64]bool{}
	for example := range r.rows {
		x := r.Examples.At(r.valueAt(f, example))
		if x != math.Trunc(x) || seen[x] || x > limit {
			return serial{}
		}
		seen[x] = true
		found.rising = found.rising && x > found.high
		found.low = min(found.low, x)
		found.high = max(found.high, x)
	}
	return found
}
