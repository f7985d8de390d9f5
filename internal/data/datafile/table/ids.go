package table

import (
	"math"
	"regexp"
	"strings"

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
	numbers := r.serialNumbers(f)
	countsRows := numbers.distinct && (numbers.low == 0 || numbers.low == 1) && numbers.high-numbers.low == float64(r.rows-1)
	leadsInOrder := numbers.distinct && numbers.rising && f.at == 0 && name == ""
	// A name such as userid ends as paid does, so it counts only if the numbers rise.
	endsInID := strings.HasSuffix(strings.ToLower(name), "id")
	namedSerial := numbers.distinct && (numbers.rising && endsInID || (numbers.rising || f.at == 0) && serialName.MatchString(name))
	if countsRows || leadsInOrder || namedSerial {
		column.Kind = schema.Skipped
		column.Why = "it only numbers the rows"
	}
	return column, nil
}

// asNamedIDs takes a column that is named like an id. If its values repeat, they name
// something that the rows have in common, such as a shop.
func (r *Reader) asNamedIDs(f *feature, s survey) (raw.Column, error) {
	if r.options.CodesAreCategories {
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

// serial describes a column's numbers. The other fields are set only if distinct is.
type serial struct {
	distinct  bool // They are whole, and no two are alike.
	rising    bool
	low, high float64
}

func (r *Reader) serialNumbers(f *feature) serial {
	found := serial{distinct: true, rising: true, low: math.Inf(1), high: math.Inf(-1)}
	seen := map[float64]bool{}
	for example := range r.rows {
		x := r.Examples.At(r.valueAt(f, example))
		if x != math.Trunc(x) || seen[x] {
			return serial{}
		}
		seen[x] = true
		found.rising = found.rising && x > found.high
		found.low = min(found.low, x)
		found.high = max(found.high, x)
	}
	return found
}
