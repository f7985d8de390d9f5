// Package cell says what the text in one cell of a table means. It may be missing, or be
// a number (numbers.go), an amount with a unit (amounts.go), a date (dates.go) or a word.
package cell

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Fold returns the form in which names and words are compared. It removes differences
// of letter case, spacing and Unicode form.
func Fold(text string) string {
	if isOneASCIIWord(text) { // Most ids are, and a table may have millions of them.
		return strings.ToLower(text)
	}
	return strings.ToLower(SingleSpaced(norm.NFKC.String(text)))
}

func isOneASCIIWord(text string) bool {
	for i := range len(text) {
		if text[i] <= ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// SingleSpaced trims a text, and leaves one space between its words.
func SingleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }

// IsBlank reports whether a cell has nothing but spaces.
func IsBlank(text string) bool { return strings.TrimSpace(text) == "" }

// These are the spellings of a missing value, folded. The first list has those that
// programs write. The second has those that could also be the name of a class.
var (
	surelyMissing = []string{
		"", "nan", "<na>", "n/a", "null", "(null)", "<null>", `\n`, "?",
		"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
	}
	usuallyMissing = []string{
		"na", "n.a.", "n.a", "nat", "none", "nil", "<nil>", "missing", "undefined", "-nan",
		"-", "--", "---", "–", "—", ".", "..", "...", "??",
	}
	infinite = []string{"inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"}
)

// IsSurelyMissing reports whether a cell can only mean that there is no value.
func IsSurelyMissing(text string) bool { return slices.Contains(surelyMissing, Fold(text)) }

// IsMissing reports whether a cell has any of the spellings of a missing value.
func IsMissing(text string) bool {
	folded := Fold(text)
	return slices.Contains(surelyMissing, folded) || slices.Contains(usuallyMissing, folded)
}

// IsInfinite reports whether a cell is what a division by zero leaves.
func IsInfinite(text string) bool { return slices.Contains(infinite, Fold(text)) }

// MaxExact is where a float64 stops holding every whole number. Longer ids stay text.
const MaxExact = 1 << 53

// plainPunctuation undoes what word processors and spreadsheets do to typed text.
var plainPunctuation = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`, "–", "-", "—", "-")

// WordCategory returns the category that a word stands for, which is empty if it is missing.
// It is folded, and neither curly punctuation nor a full stop at its end makes a difference.
func WordCategory(text string) string {
	if isCode(text) {
		return text
	}
	folded := Fold(text)
	if IsMissing(folded) {
		return ""
	}
	// A code that looks like a number is the same category whatever other cells look like.
	// Codes have no fractions, so 1,234 is what a spreadsheet makes of 1234.
	alone := Notation{PointIsDecimal: true, Trained: '.'}
	x, err := alone.Parse(folded)
	if err == nil && math.Abs(x) < MaxExact {
		return NumberCategory(x)
	}
	if !isOneASCIIWord(folded) {
		folded = plainPunctuation.Replace(folded)
	}
	return strings.TrimSuffix(folded, ".")
}

// NumberCategory returns the category that a number stands for. So 7, 07 and 7.0 are one.
func NumberCategory(x float64) string {
	// Adding zero turns -0 into 0.
	return strconv.FormatFloat(x+0, 'f', -1, 64)
}
