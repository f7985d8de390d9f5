package cell

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A Notation reads the numbers of one column. Either a point or a comma is its decimal
// mark, and the other may only separate thousands.
type Notation struct {
	// Mark is the decimal mark. It is zero until a number has shown it.
	Mark byte
	// PointIsDecimal says that 1.234 is a fraction, unless Mark is a comma.
	PointIsDecimal bool
	// Trained is the mark of the training data, or zero. It decides what nothing else does.
	Trained byte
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
	errWord  = errors.New("the cell is a word")
)

// IsNumber reports whether a cell can be read with either decimal mark.
func IsNumber(cell string) bool {
	withPoint := Notation{Mark: '.'}
	if _, err := withPoint.Parse(cell); err == nil {
		return true
	}
	withComma := Notation{Mark: ','}
	_, err := withComma.Parse(cell)
	return err == nil
}

// Learn takes the decimal mark from a cell that can be read with only one of them.
func (n *Notation) Learn(cell string) {
	if n.Mark != 0 || !strings.ContainsAny(cell, ".,") {
		return
	}
	text := toASCII(cell)
	_, pointFits := parseWithMark(text, '.')
	_, commaFits := parseWithMark(text, ',')
	switch {
	case pointFits && !commaFits:
		n.Mark = '.'
	case commaFits && !pointFits:
		n.Mark = ','
	}
}

// Parse reads a cell, and learns the decimal mark from it if it can.
func (n *Notation) Parse(cell string) (float64, error) {
	// Most cells need no tidying, and take one of these fast paths.
	if x, ok := parseDigits(cell); ok {
		return x, nil
	}
	if n.Mark == '.' {
		if x, ok := parseShortDecimal(cell); ok {
			return x, nil
		}
	}
	if isCode(cell) {
		return 0, errWord
	}
	if n.Mark != 0 {
		if x, ok := parseWithMark(cell, n.Mark); ok {
			return x, nil
		}
	}

	if isPlainlyWord(cell) {
		return 0, errWord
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
	case n.Mark == 0 && IsAmbiguous(text) && !n.resolveDoubt(text):
		return 0, fmt.Errorf("%q may be a fraction or a number of thousands, and no other number shows which; "+
			"save the file with commas between cells, decimal points and no thousands separators", text)
	}
	mark, other := byte('.'), byte(',')
	if n.Mark == ',' {
		mark, other = other, mark
	}
	if x, ok := parseWithMark(text, mark); ok {
		if strings.IndexByte(text, mark) >= 0 {
			n.Mark = mark
		}
		return x, nil
	}
	if _, ok := parseWithMark(text, other); ok {
		return 0, fmt.Errorf("%.40q has %q as its decimal mark, but other numbers have %q", text, other, mark)
	}
	return 0, fmt.Errorf("%.40q is not a number", text)
}

// isPlainlyWord quickly rules out most words, of which a column may have millions. They have a
// letter that is in no exponent, and in neither true nor false.
func isPlainlyWord(cell string) bool {
	return strings.ContainsFunc(cell, func(r rune) bool {
		lower := r | 0x20
		return lower >= 'a' && lower <= 'z' && !strings.ContainsRune("truefals", lower)
	})
}

// isCode quickly recognises an id such as 68fd1e64 or user_7, which is neither a number nor a
// missing value, and needs no folding. It has a digit, and more than an exponent's one e.
func isCode(cell string) bool {
	// The loop has no branch, since a processor cannot foresee which of a hash's characters are digits.
	var kinds, repeated uint8
	for i := range len(cell) {
		kind := kindOfByte[cell[i]]
		repeated |= kinds & kind
		kinds |= kind
	}
	hasLetters := kinds&letterByte != 0 || repeated&exponentByte != 0
	return hasLetters && kinds&digitByte != 0 && kinds&otherByte == 0
}

const (
	digitByte = 1 << iota
	exponentByte
	letterByte
	otherByte
)

var kindOfByte = func() (kinds [256]uint8) {
	for c := range kinds {
		switch {
		case c >= '0' && c <= '9':
			kinds[c] = digitByte
		case c == 'e':
			kinds[c] = exponentByte
		case c >= 'a' && c <= 'z', c == '_':
			kinds[c] = letterByte
		default:
			kinds[c] = otherByte
		}
	}
	return kinds
}()

// IsAmbiguous reports whether a number's value depends on the decimal mark, as that of 1,234 does.
func IsAmbiguous(text string) bool {
	text = strings.TrimSpace(text)
	const markAndThreeDigits = 4
	at := len(text) - markAndThreeDigits
	return at > 0 && (text[at] == '.' || text[at] == ',') && ambiguous.MatchString(toASCII(text))
}

// resolveDoubt chooses the mark for an ambiguous number, unless there is no reason to prefer one.
func (n *Notation) resolveDoubt(text string) bool {
	looksDecimal := n.PointIsDecimal && strings.Contains(text, ".")
	switch {
	case looksDecimal && n.Trained == ',':
		return false
	case looksDecimal:
		n.Mark = '.'
	default:
		n.Mark = n.Trained
	}
	return n.Mark != 0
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

// parseShortDecimal quickly reads a number such as -12.5. Its digits and its power of ten are
// both exact as floats, so their quotient is what strconv.ParseFloat gives.
func parseShortDecimal(cell string) (float64, bool) {
	const maxBytes = 15
	text, negative := strings.CutPrefix(cell, "-")
	if len(text) > maxBytes {
		return 0, false
	}
	digits, count, point := int64(0), 0, -1
	for i := range len(text) {
		switch digit := text[i] - '0'; {
		case digit <= 9:
			digits = 10*digits + int64(digit)
			count++
		case text[i] == '.' && point < 0:
			point = count
		default:
			return 0, false
		}
	}
	x := float64(digits)
	if point >= 0 {
		x /= math.Pow10(count - point)
	}
	if negative {
		x = -x
	}
	return x, count > 0
}
