package table

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// LabelName returns the name under which the label column is looked for first.
func LabelName(o raw.Options) string {
	if o.Like != nil {
		return cmp.Or(o.Label, o.Like.Label, "label")
	}
	return cmp.Or(o.Label, "label")
}

// chooseLabel returns the label column of a table in which none has LabelName.
// It returns -1 if there is no need for one. rating is the column of ratings, or -1.
func (c *columns) chooseLabel(usable []int, rating int, data []Row, o raw.Options) (int, error) {
	if o.Label != "" {
		return c.labelByNumber(usable, o.Label)
	}
	column, err := c.find("label")
	isFeature := slices.Contains(NamesOf(o.Like), "label")
	if err != nil || column >= 0 && !isFeature {
		return column, err
	}
	if o.Unlabelled || usable == nil {
		return -1, nil
	}
	if rating >= 0 {
		o.Logger().Info("taking " + c.describe(rating) + " for the ratings; --label-column would take another")
		return rating, nil
	}
	if o.Like == nil {
		return c.guessLabel(usable, data, o)
	}
	if c.hasHeader() && o.Like.Label != "" {
		return -1, fmt.Errorf("it has no column %q, which holds the labels; trainer predict takes rows without them",
			o.Like.Label)
	}
	if o.Like.LabelAt > 0 && o.Like.LabelAt <= len(usable) {
		return usable[o.Like.LabelAt-1], nil
	}
	return usable[0], nil
}

// labelByNumber reads a --label-column that is not the name of any column.
func (c *columns) labelByNumber(usable []int, given string) (int, error) {
	if cell.Fold(given) == "last" && len(usable) > 0 {
		return usable[len(usable)-1], nil
	}
	number, err := strconv.Atoi(given)
	if err == nil && slices.Contains(usable, number-1) {
		return number - 1, nil
	}
	return -1, c.noSuchColumn("--label-column", given)
}

// likelyLabels are what people call a label column, other than label.
var likelyLabels = []string{"target", "class", "labels", "outcome"}

// guessLabel chooses a column when nothing says which has the labels, and says so.
func (c *columns) guessLabel(usable []int, data []Row, o raw.Options) (int, error) {
	first := usable[0]
	last := usable[len(usable)-1]
	for _, name := range likelyLabels {
		column, _ := c.find(name)
		switch {
		case column == first:
			return first, nil
		case column == last && holdsClasses(data, last), column > first && !holdsClasses(data, first):
			o.Logger().Info("taking the labels from " + c.describe(column) + ", for its name")
			return column, nil
		case column > first:
			o.Logger().Warn("taking the first column for the labels; --label-column " + name + " would take that one")
		}
	}
	if numberedPixel.MatchString(c.foldedName(first)) {
		return -1, fmt.Errorf("it has no label in its first column, since %s is a pixel; "+
			"--label-column says where the labels are, and trainer predict takes rows without them", c.describe(first))
	}
	c.labelGuessed = true
	if holdsClasses(data, last) && (!holdsClasses(data, first) || countDistinct(data, last) <= countDistinct(data, first)) {
		o.Logger().Warn("taking the labels from " + c.describe(first) +
			", but the last column could hold them; --label-column last would take that one")
	} else if c.hasHeader() {
		o.Logger().Warn("taking the labels from the first column, " + c.title(first) + "; --label-column would take another")
	}
	return first, nil
}

// holdsClasses reports whether a column has a few values that repeat.
func holdsClasses(data []Row, column int) bool {
	distinct := countDistinct(data, column)
	return distinct >= 2 && distinct <= max(2, min(50, len(data)/4))
}

func countDistinct(data []Row, column int) int {
	return len(slices.Compact(slices.Sorted(slices.Values(cellsOf(data, column)))))
}

// numberedPixel matches names such as pixel0 and px_12.
var numberedPixel = regexp.MustCompile(`^(pixel|pix|px)[ _.-]?[0-9]+$`)
