package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
)

// doubts are signs that some rows are not examples, such as a row of totals or of units.
type doubts struct {
	lastLine int

	summaryRows int // These start with a word such as Total, or have it for a label.
	lastSummary text

	blankRows      int // These have nothing in any feature.
	firstBlankLine int
}

var summaryWords = []string{"total", "totals", "grand total", "sum", "mean", "average"}

func isSummaryWord(contents string) bool {
	word := strings.TrimSuffix(strings.TrimSpace(contents), ":")
	return slices.ContainsFunc(summaryWords, func(summary string) bool { return strings.EqualFold(word, summary) })
}

// noteDoubts takes each row that becomes an example.
func (r *Reader) noteDoubts(row Row) {
	d := &r.doubts
	d.lastLine = row.Line
	first := slices.IndexFunc(row.Cells, func(contents string) bool { return !cell.IsBlank(contents) })
	for _, column := range []int{first, r.label} {
		if column >= 0 && isSummaryWord(row.Cells[column]) {
			d.summaryRows++
			d.lastSummary = text{contents: strings.Clone(row.Cells[column]), firstLine: row.Line}
			break
		}
	}
	if !slices.ContainsFunc(r.features, func(column int) bool { return !cell.IsMissing(row.Cells[column]) }) {
		if d.blankRows == 0 {
			d.firstBlankLine = row.Line
		}
		d.blankRows++
	}
}

// checkRows refuses to learn from, or to score on, a row that is most likely not an example.
// A prediction for one spoils no other, so that only gets a warning.
func (r *Reader) checkRows() error {
	d := r.doubts
	log := r.options.Logger()
	if l := r.labels; l != nil && l.withoutLabel > 0 {
		log.Warn("leaving out rows that have no label; if a word such as NA is a class, give the label column to --categorical",
			"rows", l.withoutLabel, "first", r.Place(l.firstWithoutLine))
	}
	if d.blankRows > 0 {
		log.Warn("some rows have nothing in any feature", "rows", d.blankRows, "first", r.Place(d.firstBlankLine))
	}
	if r.rows < 3 {
		return nil
	}
	if r.labels != nil && r.firstRowMayBeHeader() {
		return fmt.Errorf("%s may be a header or an example of %.40q; if it is the header, name that column label",
			r.Place(r.labels.texts[0].firstLine), r.Examples.Classes[0])
	}
	if d.summaryRows != 1 || d.lastSummary.firstLine != d.lastLine {
		return nil
	}
	summary := fmt.Sprintf("%s, %q, seems to sum up the others", r.Place(d.lastLine), d.lastSummary.contents)
	if r.labels != nil {
		return fmt.Errorf("%s; remove it", summary)
	}
	log.Warn(summary)
	return nil
}

// firstRowMayBeHeader reports whether the first example's label is the only one that is a word.
func (r *Reader) firstRowMayBeHeader() bool {
	classes := r.Examples.Classes
	if r.hasHeader() || cell.IsNumber(classes[0]) || len(classes) <= 2 || r.labels.texts[0].rows > 1 {
		return false
	}
	return Count(classes, cell.IsNumber) == len(classes)-1
}
