package cell

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A Notation reads the numbers of one table. Either a point or a comma is its decimal
// mark, and the other may only separate thousands.
type Notation struct {
	// mark is the decimal mark. It is zero until a number has shown it.
	mark byte
	// PointIsDecimal says that 1.234 is a fraction, unless the table has decimal commas.
	PointIsDecimal bool
}

// UnicodeMinus is the minus sign that some programs write in place of a hyphen.
const UnicodeMinus = "−"

const thousandsSeparators = "., '"

var (
	// ambiguous matches a number such as 1,234, which may be a fraction or a number of thousands.
	ambiguous = regexp.MustCompile(`^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$`)
	// grouped matches digits in groups of three, and captures the last separator.
	grouped = regexp.MustCompile(`^[-+]?[1-9][0-9]{0,2}(?:([., '])[0-9]{3})+`)

	asciiSigns = strings.NewReplacer(UnicodeMinus, "-", "’", "'")

	errEmpty = errors.New("the cell is empty")
)

// IsNumber reports whether a cell can be read with either decimal mark.
func IsNumber(cell string) bool {
	withPoint := Notation{mark: '.'}
	if _, err := withPoint.Parse(cell); err == nil {
		return true
	}
	withComma := Notation{mark: ','}
	_, err := withComma.Parse(cell)
	return err == nil
}

// PointNotation is for numbers that a program wrote, or that come with no others to compare.
func PointNotation() Notation { return Notation{mark: '.'} }

// Learn takes the decimal mark from a cell that can be read with only one of them.
func (n *Notation) Learn(cell string) {
	if n.mark != 0 || !strings.ContainsAny(cell, ".,") {
		return
	}
	text := toASCII(cell)
	_, pointFits := parseWithMark(text, '.')
	_, commaFits := parseWithMark(text, ',')
	switch {
	case pointFits && !commaFits:
		n.mark = '.'
	case commaFits && !pointFits:
		n.mark = ','
	}
}

// Parse reads a cell, and learns the decimal mark from it if it can.
func (n *Notation) Parse(cell string) (float64, error) {
	// Most cells need no tidying, and take one of these two fast paths.
	if x, ok := parseDigits(cell); ok {
		return x, nil
	}
	if n.mark != 0 {
		if x, ok := parseWithMark(cell, n.mark); ok {
			return x, nil
		}
	}

	text := toASCII(cell)
	n.Learn(text)
	switch {
	case text == "":
		return 0, errEmpty
	case strings.EqualFold(text, "true"):
		return 1, nil
	case strings.EqualFold(text, "false"):
		return 0, nil
	case n.isInDoubt(text):
		return 0, fmt.Errorf("%q may be a fraction or a number of thousands, and no other number shows which; "+
			"save the file with commas between cells, decimal points and no thousands separators", text)
	}
	mark, other := byte('.'), byte(',')
	if n.mark == ',' {
		mark, other = other, mark
	}
	if x, ok := parseWithMark(text, mark); ok {
		if strings.IndexByte(text, mark) >= 0 {
			n.mark = mark
		}
		return x, nil
	}
	if _, ok := parseWithMark(text, other); ok {
		return 0, fmt.Errorf("%.40q has %q as its decimal mark, but other numbers have %q", text, other, mark)
	}
	return 0, fmt.Errorf("%.40q is not a number", text)
}

// isInDoubt reports whether a number's value depends on a decimal mark that is not known.
func (n *Notation) isInDoubt(text string) bool {
	if n.mark != 0 || !ambiguous.MatchString(text) {
		return false
	}
	return !n.PointIsDecimal || strings.Contains(text, ",")
}

// toASCII trims a cell, and replaces typographic digits, signs and spaces with plain ones.
func toASCII(cell string) string {
	return asciiSigns.Replace(strings.TrimSpace(norm.NFKC.String(cell)))
}

// parseWithMark reads a number that has that decimal mark, or none.
func parseWithMark(text string, mark byte) (float64, bool) {
	// ParseFloat would also take underscores, hexadecimal, NaN and Inf.
	if strings.ContainsAny(text, "_xXnN") {
		return 0, false
	}
	whole, fraction, hasMark := strings.Cut(text, string(mark))
	hasSeparators := strings.ContainsAny(whole, thousandsSeparators)
	if mark == '.' && !hasSeparators {
		return parseFloat(text)
	}
	if hasSeparators {
		digits, ok := ungroup(whole)
		if !ok {
			return 0, false
		}
		whole = digits
	}
	if hasMark {
		return parseFloat(whole + "." + fraction)
	}
	return parseFloat(whole)
}

// ungroup removes the separators of thousands. They must all be alike, and three digits apart.
func ungroup(whole string) (digits string, ok bool) {
	match := grouped.FindStringSubmatch(whole)
	if match == nil || match[0] != whole {
		return "", false
	}
	digits = strings.ReplaceAll(whole, match[1], "")
	return digits, !strings.ContainsAny(digits, thousandsSeparators)
}

func parseFloat(text string) (float64, bool) {
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil
}

// parseDigits quickly reads a short number that is nothing but digits, such as a pixel.
func parseDigits(cell string) (float64, bool) {
	const maxDigits = 9
	x := 0
	for i := range len(cell) {
		digit := cell[i] - '0' // A byte below '0' wraps around to a large one.
		if digit > 9 || i >= maxDigits {
			return 0, false
		}
		x = 10*x + int(digit)
	}
	return float64(x), cell != ""
}
