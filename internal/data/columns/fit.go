// Package columns turns a table's columns into a model's inputs. [Fit] learns how from the
// training rows, and an [Encoder] then does it for any rows.
//
// Nodes of different processors must get the same bits. So nothing here uses a logarithm
// or a sine, and each product is converted before it is added, which keeps the two from
// being fused.
package columns

import (
	"cmp"
	"math"
	"slices"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

const (
	// maxOneHot is the most categories that are one-hot. A column with more is embedded.
	maxOneHot = 64
	// MaxCategories is how many of a column's commonest words have places of their own,
	// unless it is IDOnly.
	MaxCategories = 10_000
	// rowsToJudge is how many rows it takes to tell that a column's words do not repeat.
	rowsToJudge = 20
)

// Fit describes each of the examples' columns. It returns the reason for each column that it skips.
// If binned is set, numbers are also cut into bins.
func Fit(e *raw.Examples, all []raw.Column, binned bool) (table schema.Table, reasons []string) {
	bins := 0
	if binned {
		bins = binsFor(e.Len(), e.Shape[0])
	}
	for _, read := range all {
		column := schema.Column{Kind: schema.Skipped}
		why := read.Why
		switch read.Kind {
		case schema.Number:
			column, why = fitNumbers(quantitiesOf(e, read), bins)
			column.Unit = read.Unit
		case schema.Date:
			column, why = fitDates(quantitiesOf(e, read), bins, read)
		case schema.Category:
			column, why = fitCategories(valuesOf(e, read.At), read)
		}
		column.Name = read.Name
		table = append(table, column)
		reasons = append(reasons, why)
	}
	forgetUnclearNames(table)
	return table, reasons
}

// forgetUnclearNames makes the columns match by place, unless each has a name of its own.
func forgetUnclearNames(table schema.Table) {
	uses := map[string]int{}
	for _, column := range table {
		uses[column.Name]++
	}
	isUnclear := func(column schema.Column) bool { return column.Name == "" || uses[column.Name] > 1 }
	if slices.ContainsFunc(table.Used(), isUnclear) {
		for i := range table {
			table[i].Name = ""
		}
	}
}

func valuesOf(e *raw.Examples, at int) []float64 {
	values := make([]float64, e.Len())
	for i := range values {
		values[i] = e.At(i*e.Shape[0] + at)
	}
	return values
}

// binsFor gives more bins to more rows, but keeps the inputs of a wide table in bounds.
func binsFor(rows, columns int) int {
	const (
		maxBins   = 48
		maxInputs = 1500
	)
	return min(maxBins, maxInputs/columns, int(math.Sqrt(float64(rows))/3))
}

// binWeightFor keeps the bins of a small table quiet. The model then follows the numbers
// themselves, and bends only where the rows insist.
func binWeightFor(rows int) float64 {
	const rowsForFullWeight = 15_000
	return min(1, math.Sqrt(float64(rows)/rowsForFullWeight))
}

var skipped = schema.Column{Kind: schema.Skipped}

// fitNumbers takes the middle and the spread from quantiles, which outliers cannot move.
func fitNumbers(values []float64, bins int) (column schema.Column, why string) {
	rows := len(values)
	sorted := slices.DeleteFunc(values, math.IsNaN)
	slices.Sort(sorted)
	marked := len(sorted) < rows
	switch {
	case len(sorted) == 0:
		return skipped, "it is empty"
	case sorted[0] == sorted[len(sorted)-1] && !marked:
		return skipped, "it never changes"
	}
	quantile := func(share float64) float64 { return sorted[int(math.Round(share*float64(len(sorted)-1)))] }

	// Of a normal distribution, the middle nine tenths span this many standard deviations.
	const normalSpan = 3.29
	// The later choices are for a column in which nearly every value is the same.
	scale := cmp.Or((quantile(0.95)-quantile(0.05))/normalSpan, typicalDistance(sorted, quantile(0.5)), 1)
	column = schema.Column{Kind: schema.Number, Center: quantile(0.5), Scale: scale, Marked: marked}
	if bins < 2 {
		return column, ""
	}
	var edges []float64
	for i := range bins + 1 {
		edges = append(edges, quantile(float64(i)/float64(bins)))
	}
	edges = spreadEdges(slices.Compact(edges), sorted, bins)
	if len(edges) > 2 { // One bin would only repeat the number.
		column.Edges = edges
		column.BinWeight = binWeightFor(rows)
	}
	return column, ""
}

// typicalDistance returns the median distance from center of the values that differ from it.
func typicalDistance(values []float64, center float64) float64 {
	var distances []float64
	for _, x := range values {
		if x != center {
			distances = append(distances, math.Abs(x-center))
		}
	}
	if distances == nil {
		return 0
	}
	slices.Sort(distances)
	return distances[len(distances)/2]
}

// spreadEdges is for a column in which a few values take most rows, as 0 often does. Its
// quantiles coincide, so the bins that they leave unused are spread over the other values.
func spreadEdges(edges, sorted []float64, bins int) []float64 {
	spare := bins + 1 - len(edges)
	if 2*spare < bins {
		return edges
	}
	isEdge := func(x float64) bool {
		_, found := slices.BinarySearch(edges, x)
		return found
	}
	others := slices.DeleteFunc(slices.Clone(sorted), isEdge)
	const rowsForABin = 10
	spare = min(spare, len(others)/rowsForABin)
	for i := range spare {
		edges = append(edges, others[(2*i+1)*len(others)/(2*spare)])
	}
	slices.Sort(edges)
	return slices.Compact(edges)
}

// fitDates treats a date as a number, and adds those parts of the calendar that vary.
func fitDates(values []float64, bins int, read raw.Column) (column schema.Column, why string) {
	var calendar []schema.CalendarPart
	present := slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	for _, part := range []schema.CalendarPart{schema.Month, schema.Weekday, schema.Hour} {
		differs := func(seconds float64) bool { return placeIn(part, seconds) != placeIn(part, present[0]) }
		if slices.ContainsFunc(present, differs) {
			calendar = append(calendar, part)
		}
	}
	column, why = fitNumbers(values, bins)
	if why != "" {
		return column, why
	}
	column.Kind = schema.Date
	column.Calendar = calendar
	column.Order = string(read.Order)
	return column, ""
}

// fitCategories gives a place to each word that is common enough to learn from.
func fitCategories(values []float64, read raw.Column) (column schema.Column, why string) {
	if read.Hash != nil {
		// It is kept even if it never changes here, since these rows may be a sample of many more.
		return schema.Column{Kind: schema.Category, Embedded: true, IDOnly: true, Hash: read.Hash}, ""
	}
	tally := tallyOf(values, read)
	counts := tally.Counts
	var words []int
	present := tally.OtherCells
	for word, count := range counts {
		if count > 0 {
			words = append(words, word)
		}
		if read.Words[word] != "" {
			present += count
		}
	}
	distinct := len(words) + tally.OtherWords
	switch {
	case present == 0:
		return skipped, "it is empty"
	case distinct == 1:
		return skipped, "it never changes"
	case len(words) == 0, !read.Declared && seldomRepeat(distinct, present, read.IDOnly):
		return skipped, "most of its cells differ, as ids and free text do; --categorical would keep it"
	case read.IDOnly:
		return fitIDs(words, read), ""
	}

	if distinct > maxOneHot {
		// One row is too few to learn a word from. Such words teach what an unseen one means.
		common := slices.DeleteFunc(slices.Clone(words), func(word int) bool { return counts[word] < 2 })
		if len(common) > 0 {
			words = common
		}
	}
	slices.SortFunc(words, func(a, b int) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(read.Words[a], read.Words[b]))
	})
	column = schema.Column{Kind: schema.Category, Embedded: len(words) > maxOneHot}
	if column.Embedded {
		// The id of other words must be trained, so at least the rarest word has it.
		words = words[:min(len(words), distinct-1, MaxCategories)]
	}
	column.Other = !column.Embedded && len(words) < distinct
	for _, word := range words {
		column.Categories = append(column.Categories, read.Words[word])
	}
	slices.Sort(column.Categories)
	return column, ""
}

// seldomRepeat reports whether so many different words in so many cells are too many to learn from.
// A model of ids gets more room, since most of a shop's customers may have bought only once.
func seldomRepeat(distinct, cells int, idOnly bool) bool {
	switch {
	case cells < rowsToJudge:
		return false
	case idOnly:
		return 10*distinct > 9*cells
	}
	return 2*distinct > cells+2
}

// fitIDs gives an id to every word, however rare. The id of other words is then never trained,
// so it keeps its starting values, which a model makes small.
func fitIDs(words []int, read raw.Column) schema.Column {
	column := schema.Column{Kind: schema.Category, Embedded: true, IDOnly: true}
	for _, word := range words {
		column.Categories = append(column.Categories, read.Words[word])
	}
	slices.Sort(column.Categories)
	return column
}
