package table

import (
	"math"
	"regexp"
	"slices"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// This file recognises a table of user, item, rating and perhaps time.

// These match folded names.
var (
	userName   = regexp.MustCompile(`^(user|customer|reviewer|member|uid$)`)
	ratingName = regexp.MustCompile(`(^|[ _.-])(ratings?|stars)$`)
	timeName   = regexp.MustCompile(`(^|[ _.-])(ts|time|date|datetime)$|timestamp|[ _.-]at$`)
	// timeWord also matches names such as unixReviewTime, but lifetime too, so the cells must agree.
	timeWord = regexp.MustCompile(`time|date`)
)

// These are counted from the start of 1970.
const (
	secondsTo1990 = 631_152_000
	secondsTo2040 = 2_208_988_800
)

// A ratingsLayout has the columns of a table of ratings.
type ratingsLayout struct {
	ids    []int // the user's and the item's, in either order
	rating int
	time   int // or -1
	// isClear says that the names or the times leave no doubt. Three columns of whole
	// numbers could be many other things.
	isClear bool
}

// findRatings returns nil unless the usable columns are two ids, a rating and perhaps a time.
func (c *columns) findRatings(usable []int, data []Row) *ratingsLayout {
	layout := &ratingsLayout{time: -1}
	if len(usable) == 4 {
		at := slices.IndexFunc(usable, func(column int) bool {
			name := c.foldedName(column)
			return timeName.MatchString(name) || timeWord.MatchString(name) && holdsTimes(cellsOf(data, column))
		})
		if !c.hasHeader() && holdsTimes(cellsOf(data, usable[3])) {
			at = 3
		}
		if at < 0 {
			return nil
		}
		layout.time = usable[at]
		usable = slices.Delete(slices.Clone(usable), at, at+1)
	}
	if len(usable) != 3 {
		return nil
	}
	layout.rating = c.namedRating(usable)
	isNamed := layout.rating >= 0
	if !isNamed {
		layout.rating = usable[2]
	}
	layout.ids = slices.DeleteFunc(slices.Clone(usable), func(column int) bool { return column == layout.rating })
	areIDs := couldBeIDs(cellsOf(data, layout.ids[0])) && couldBeIDs(cellsOf(data, layout.ids[1]))
	if !areIDs || !isNamed && !couldBeRatings(cellsOf(data, layout.rating)) {
		return nil
	}
	hasUser := slices.ContainsFunc(layout.ids, func(column int) bool { return userName.MatchString(c.foldedName(column)) })
	layout.isClear = hasUser && isNamed || !c.hasHeader() && layout.time >= 0
	return layout
}

// namedRating returns the first of those columns that is named like a rating, or -1.
func (c *columns) namedRating(usable []int) int {
	for _, column := range usable {
		if ratingName.MatchString(c.foldedName(column)) {
			return column
		}
	}
	return -1
}

// numbersIn returns the cells that are numbers, with either decimal mark, and counts the words.
func numbersIn(cells []string) (numbers []float64, words int) {
	notation := cell.Notation{PointIsDecimal: true}
	for _, contents := range cells {
		x, err := notation.Parse(contents)
		if err == nil {
			numbers = append(numbers, x)
		} else if !cell.IsMissing(contents) {
			words++
		}
	}
	return numbers, words
}

func couldBeIDs(cells []string) bool {
	numbers, words := numbersIn(cells)
	return words > len(numbers) || !slices.ContainsFunc(numbers, isFraction)
}

// couldBeRatings accepts small numbers that repeat or have fractions, which ids do not.
func couldBeRatings(cells []string) bool {
	const highestRating = 100
	numbers, words := numbersIn(cells)
	isLarge := func(x float64) bool { return math.Abs(x) > highestRating }
	if words >= len(numbers) || slices.ContainsFunc(numbers, isLarge) {
		return false
	}
	slices.Sort(numbers)
	return slices.ContainsFunc(numbers, isFraction) || len(slices.Compact(numbers)) <= fewValues+1
}

// holdsTimes accepts dates, and seconds or smaller units since 1970 that come to 1990 or later.
func holdsTimes(cells []string) bool {
	isTime := func(contents string) bool {
		m := meaningOf(contents, cell.Notation{PointIsDecimal: true})
		return m.form == dateForm || m.form == numberForm && m.number >= secondsTo1990
	}
	return 10*Count(cells, isTime) > 9*len(cells)
}

func isFraction(x float64) bool { return !math.IsNaN(x) && x != math.Trunc(x) }

// ratingsLabel notes whether training data is a table of ratings. It returns the column of
// ratings, which is the label unless another is named, or -1.
func (c *columns) ratingsLabel(usable []int, data []Row, o raw.Options) int {
	if o.Like != nil || o.Unlabelled {
		return -1
	}
	layout := c.findRatings(usable, data)
	switch {
	case layout != nil && (o.WantsIDs() || layout.isClear && o.CodesAreCategories):
		c.ratings = layout
		return layout.rating
	case layout != nil && (layout.isClear || o.Label == "" && !c.hasHeader() && o.CodesAreCategories):
		o.Logger().Warn("if the columns are a user, an item and a rating, give --model fm")
	case o.WantsIDs():
		return c.namedRating(usable)
	}
	return -1
}

// keepRatingsIfLabel forgets the layout if the label turned out to be another column.
func (c *columns) keepRatingsIfLabel(o raw.Options) {
	if c.ratings != nil && c.ratings.rating != c.label {
		c.ratings = nil
	}
	wasRating := o.Like != nil && o.Like.Target != nil && o.Like.Target.Range != nil
	c.labelIsRating = c.ratings != nil || wasRating || o.WantsIDs() && c.label >= 0 && ratingName.MatchString(c.foldedName(c.label))
}

// isRatingsID reports whether a column has the users or the items of a table of ratings.
func (c *columns) isRatingsID(column int) bool {
	return c.ratings != nil && slices.Contains(c.ratings.ids, column)
}
