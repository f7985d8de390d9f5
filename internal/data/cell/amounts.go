package cell

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

var (
	// amount matches digits with a sign and a unit before or after them, as in -$5 and 12 %.
	amount = regexp.MustCompile(`^([-+]?) ?((?:[A-Z]{1,2}\$|\p{Sc})?) ?([-+]?[0-9.,][0-9.,' ]*?) ?([\p{Sc}%]?)$`)
	// clockTime matches a time of day, or a duration in the same form.
	clockTime = regexp.MustCompile(`^([0-9]{1,3}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))? ?((?i:[AP]M)?)$`)
)

// SplitAmount takes apart a number as a spreadsheet shows it: $1,200, (35.50) or 12%. The
// number is left for a Notation to read. A cell with no unit or brackets is not an amount.
func SplitAmount(text string) (number, unit string, ok bool) {
	text = toASCII(text)
	inner, bracketed := strings.CutPrefix(text, "(")
	if bracketed {
		text, bracketed = strings.CutSuffix(inner, ")")
	}
	match := amount.FindStringSubmatch(text)
	if match == nil {
		return "", "", false
	}
	number = match[1] + match[3]
	unit = match[2] + match[4]
	if bracketed {
		number = "-" + number // Accountants put a negative number in brackets.
	}
	return number, unit, (bracketed || unit != "") && IsNumber(number)
}

// ParseClock reads a time such as 14:30, 2:30 PM or 1:05:30, as a number of hours. A column
// that has both 59:30 and 1:00:30 counts in two units, so those two forms are told apart.
func ParseClock(text string) (hours float64, unit string, ok bool) {
	match := clockTime.FindStringSubmatch(toASCII(text))
	if match == nil {
		return 0, "", false
	}
	hours, _ = strconv.ParseFloat(match[1], 64)
	minutes, _ := strconv.ParseFloat(match[2], 64)
	seconds, _ := strconv.ParseFloat(match[3], 64) // They are zero if there are none.
	switch half := strings.ToUpper(match[4]); {
	case half == "AM":
		hours = math.Mod(hours, 12)
	case half == "PM":
		hours = math.Mod(hours, 12) + 12
	case match[3] != "":
		unit = "h:mm:ss"
	case hours > 24:
		unit = "mm:ss"
	}
	return hours + minutes/60 + seconds/3600, unit, true
}
