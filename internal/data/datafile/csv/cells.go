package csv

import (
	"slices"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/datafile/table"
	"github.com/trainer/trainer/internal/formats/schema"
)

// This file has the evidence that tells a header from a row of data.

// missingNumbers are what programs write where they have no number, folded. Other spellings
// of a missing value, such as "missing", could as well be the names of columns.
var missingNumbers = []string{"na", "n/a", "#n/a", "nan", "null", "none", "?", "inf", "-inf"}

// isValue reports whether a cell is a number, or stands for a missing one. A row of
// missing numbers is thus not taken for a header.
func isValue(text string) bool {
	return cell.IsNumber(text) || slices.Contains(missingNumbers, cell.Fold(text))
}

// isWord reports whether a cell holds something other than a value.
func isWord(text string) bool { return !cell.IsBlank(text) && !isValue(text) }

// clues are what is known of a table before it is read. All of them are folded.
type clues struct {
	label string
	// names and categories are those of the training data, if the table must match it.
	names      []string
	categories map[string]bool
	// isHashed says that the training data's categories were not listed, so any word may be one.
	isHashed bool
}

func newClues(o raw.Options) clues {
	c := clues{label: cell.Fold(table.LabelName(o)), names: table.NamesOf(o.Like), categories: map[string]bool{}}
	var columns schema.Table
	if o.Like != nil {
		columns = o.Like.Table
	}
	c.isHashed = columns.Buckets() > 0
	for _, column := range columns {
		for _, category := range column.Categories {
			c.categories[category] = true
		}
	}
	return c
}

// namesColumns reports whether a row has the label's name, or most of the features' names.
func (c clues) namesColumns(r table.Row, typical typicalRow) bool {
	has := map[string]bool{}
	for _, text := range r.Cells {
		has[cell.Fold(text)] = true
	}
	found := table.Count(c.names, func(name string) bool { return has[name] && !cell.IsNumber(name) })
	// A number for the label is its place, or else a name among other names. It is never a value that happens to match.
	hasLabel := has[c.label] && (!cell.IsNumber(c.label) || table.Count(r.Cells, isWord) > typical.words)
	return hasLabel || 2*found > len(c.names)
}

// looksLikeData reports whether most of a row's words are what cells hold: dates, amounts,
// known categories, or words that come again in the same column further down.
func (c clues) looksLikeData(r table.Row, below []table.Row) bool {
	words := 0
	likeCells := 0
	for column, text := range r.Cells {
		if !isWord(text) {
			continue
		}
		words++
		isKnown := c.categories[cell.WordCategory(text)]
		if (isKnown || c.isHashed) && c.names == nil {
			return true // The training data had no header, so this file is unlikely to.
		}
		if isKnown || comesAgain(r, column, below) {
			likeCells++
		}
	}
	return 2*likeCells > words
}

// comesAgain reports whether a column has a row's cell further down, or one in the same
// form of a date or an amount. A repeat of the whole row does not count,
// since joined files repeat their header.
func comesAgain(r table.Row, column int, below []table.Row) bool {
	text := r.Cells[column]
	for i, other := range below {
		if column >= len(other.Cells) {
			continue
		}
		if i == 0 && isMeasure(text) && isMeasure(other.Cells[column]) {
			return true
		}
		if other.Cells[column] == text && !slices.Equal(other.Cells, r.Cells) {
			return true
		}
	}
	return false
}

func isMeasure(text string) bool {
	_, isDate := cell.ParseDate(text)
	_, _, isAmount := cell.SplitAmount(text)
	return isDate || isAmount
}
