package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/formats/schema"
)

// A number such as 1,234 depends on the decimal mark. That comes from the first of these that
// shows it: the number's own column, the format, the other columns of numbers, the training data.

// freshNotation returns that of a column in which no number has been seen.
func (r *Reader) freshNotation() cell.Notation {
	notation := cell.Notation{PointIsDecimal: r.Notation.PointIsDecimal}
	if like := r.options.Like; like != nil && like.DecimalMark != "" {
		notation.Trained = like.DecimalMark[0]
	}
	return notation
}

// learnFromTexts looks for the decimal mark in texts, which plain numbers may not have shown.
func learnFromTexts(texts []text, notation *cell.Notation) {
	for _, t := range texts[:min(len(texts), SampleRows)] {
		number, _, isAmount := cell.SplitAmount(t.contents)
		if !isAmount {
			number = t.contents
		}
		notation.Learn(number)
	}
}

// hasWords reports whether a column's first texts include a word.
func hasWords(texts []text) bool {
	isWord := func(t text) bool { return meaningOf(t.contents, cell.Notation{}).form == wordForm }
	return slices.ContainsFunc(texts[:min(len(texts), SampleRows)], isWord)
}

// shareDecimalMark gives the table's mark to the columns that do not show their own.
func (r *Reader) shareDecimalMark() {
	if r.Unrelated {
		return
	}
	shown := map[byte]bool{}
	hasFractions := false
	for _, f := range r.read {
		learnFromTexts(f.texts, &f.notation)
		isCategory := len(r.trained) > 0 && r.trained[f.at].Kind == schema.Category || r.isDeclared(f)
		if isCategory || f.hash != nil || hasWords(f.texts) {
			continue
		}
		shown[f.notation.Mark] = true
		hasFractions = hasFractions || slices.ContainsFunc(f.texts, r.isUsuallyFraction)
	}
	switch {
	case r.Notation.Mark != 0:
	case shown['.'] && shown[',']: // The columns disagree, so they settle nothing.
	case shown['.'], !shown[','] && hasFractions:
		r.Notation.Mark = '.'
	case shown[',']:
		r.Notation.Mark = ','
	}
	for _, f := range r.read {
		if f.notation.Mark == 0 && r.Notation.Mark == ',' && slices.ContainsFunc(f.texts, r.isUsuallyFraction) {
			r.options.Logger().Warn("taking the points in " + r.describe(f.column) +
				" to separate thousands, since another column has decimal commas")
		}
		f.notation.Mark = cmp.Or(f.notation.Mark, r.Notation.Mark)
	}
}

// markInUse returns the table's decimal mark, or zero if no value depends on it. It goes by
// the settled values, so that a table has the same description in every format.
func (r *Reader) markInUse() byte {
	isGrouped := func(t text) bool { return cell.IsAmbiguous(t.contents) }
	hasGroups := func(f *feature) bool { return slices.ContainsFunc(f.texts, isGrouped) }
	if slices.ContainsFunc(r.Examples.Floats, isFraction) || slices.ContainsFunc(r.read, hasGroups) {
		return r.Notation.Mark
	}
	return 0
}

// isUsuallyFraction reports whether a text is such as 1.234, where that is taken for a fraction.
func (r *Reader) isUsuallyFraction(t text) bool {
	notation := r.freshNotation()
	pointIsDecimal := notation.PointIsDecimal && notation.Trained != ','
	return pointIsDecimal && cell.IsAmbiguous(t.contents) && strings.Contains(t.contents, ".")
}
