package cell

import (
	"regexp"
	"strings"
	"time"
)

// An Order says which comes first in a date such as 03/04/2024.
type Order string

const (
	DayFirst   Order = "day-first"
	MonthFirst Order = "month-first"
)

// A Date is what a cell means in each order. The two are equal if the order does not
// matter, and one is zero if the cell cannot be read in that order.
type Date struct {
	dayFirst, monthFirst time.Time
	// ShortYear says that the year has two digits.
	ShortYear bool
}

// LastShortYear is the latest that two digits stand for. It is fixed, so that a file means
// the same whenever it is read.
const LastShortYear = 2039

// In returns the date in one order, or false if the cell cannot be read in it.
func (d Date) In(order Order) (time.Time, bool) {
	if order == MonthFirst {
		return d.monthFirst, !d.monthFirst.IsZero()
	}
	return d.dayFirst, !d.dayFirst.IsZero()
}

// OnlyOrder returns the order that the cell proves, as 25/04/2024 does, or else nothing.
func (d Date) OnlyOrder() Order {
	switch {
	case d.monthFirst.IsZero():
		return DayFirst
	case d.dayFirst.IsZero():
		return MonthFirst
	}
	return ""
}

// NeedsOrder reports whether the cell means different days in the two orders.
func (d Date) NeedsOrder() bool { return !d.dayFirst.Equal(d.monthFirst) }

// These are layouts of package time. A cell's separators become spaces before it is parsed.
var (
	// Dates with these layouts have one meaning.
	clearDays = []string{
		"2006 1 2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 Jan 06", "2006 Jan 2",
		"Mon 2 Jan 2006", "Mon Jan 2 2006", "Monday 2 January 2006", "Monday January 2 2006", "Jan 2006", "January 2006",
	}
	dayFirstDays   = []string{"2 1 2006", "2 1 06"}
	monthFirstDays = []string{"1 2 2006", "1 2 06"}

	clocks = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	zones  = []string{"", "Z07:00", "Z0700", "Z07", "UTC", "GMT"}
)

var (
	// dayAndClock splits a cell before its time of day.
	dayAndClock = regexp.MustCompile(`^(.*?)(?:(?:T|,? )([0-9]{1,2}:[0-9]{2}.*))?$`)
	fullYear    = regexp.MustCompile(`[0-9]{4}`)
	isoMonth    = regexp.MustCompile(`^(19|20)[0-9]{2}-(0[1-9]|1[0-2])$`)
	ordinal     = regexp.MustCompile(`([0-9])(?:st|nd|rd|th)\b`)
	// dottedVersion matches text such as 1.2.10, which is not taken for a day in 2010.
	dottedVersion = regexp.MustCompile(`^([0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}$`)

	separatorsToSpaces = strings.NewReplacer("-", " ", "/", " ", ".", " ", ",", " ")
)

// No date is shorter than 1/2/06, and none is this long.
const (
	minDateBytes = 6
	maxDateBytes = 64
)

// ParseDate reads a date, which may have a time of day. One with no zone is taken for UTC.
func ParseDate(text string) (Date, bool) {
	if len(text) < minDateBytes || len(text) > maxDateBytes || !strings.ContainsAny(text, "0123456789") {
		return Date{}, false
	}
	if !strings.ContainsAny(text, "-/. ") {
		return Date{}, false
	}
	parts := dayAndClock.FindStringSubmatch(SingleSpaced(toASCII(text)))
	sinceMidnight, ok := parseTimeOfDay(parts[2])
	if !ok {
		return Date{}, false
	}
	date := parseDay(parts[1])
	if date == (Date{}) {
		return date, false
	}
	date.ShortYear = !fullYear.MatchString(parts[1])
	for _, day := range []*time.Time{&date.dayFirst, &date.monthFirst} {
		if day.IsZero() {
			continue
		}
		if date.ShortYear && day.Year() > LastShortYear {
			*day = day.AddDate(-100, 0, 0)
		}
		*day = day.Add(sinceMidnight)
	}
	return date, true
}

func parseDay(text string) Date {
	if dottedVersion.MatchString(text) {
		return Date{}
	}
	if isoMonth.MatchString(text) {
		text += "-01"
	}
	words := SingleSpaced(separatorsToSpaces.Replace(ordinal.ReplaceAllString(text, "$1")))
	day := parseAny(clearDays, words)
	if !day.IsZero() {
		return Date{dayFirst: day, monthFirst: day}
	}
	day = parseAny(dayFirstDays, words)
	if strings.Contains(text, ".") {
		// The countries that write points all put the day first.
		return Date{dayFirst: day, monthFirst: day}
	}
	return Date{dayFirst: day, monthFirst: parseAny(monthFirstDays, words)}
}

// parseAny returns the zero time if no layout fits.
func parseAny(layouts []string, text string) time.Time {
	for _, layout := range layouts {
		parsed, err := time.Parse(layout, text)
		if err == nil {
			return parsed
		}
	}
	return time.Time{}
}

// parseTimeOfDay returns the time since midnight in UTC, which is zero for no text.
func parseTimeOfDay(text string) (time.Duration, bool) {
	if text == "" {
		return 0, true
	}
	text = strings.ToUpper(strings.ReplaceAll(text, " ", ""))
	// A layout with no day gives this one.
	midnight := time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, clock := range clocks {
		for _, zone := range zones {
			parsed, err := time.Parse(clock+zone, text)
			if err == nil {
				return parsed.Sub(midnight), true
			}
		}
	}
	return 0, false
}
