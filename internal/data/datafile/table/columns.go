package table

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// rowsForAPattern is how many rows it takes to tell that a column only identifies them.
const rowsForAPattern = 20

// columns says what each column of a table is for. They are numbered from 0. A column
// that is not listed is skipped, and any cell beyond the width must be empty.
type columns struct {
	names  []string         // as the header has them, or nil if there is none
	byName map[string][]int // the columns that have each folded name
	width  int

	label         int // or -1
	labelGuessed  bool
	labelDeclared bool // --categorical names it.
	labelIsRating bool
	ratings       *ratingsLayout // nil unless this is training data of user, item and rating
	id            int            // the column of Options.ID, or -1
	features      []int
	categorical   []int // those that the user named
	// unread has the reason for each column that could have been a feature, and is not read.
	unread map[int]string
	empty  []int // margins and gaps, which must stay empty
}

// chooseColumns takes the first rows of data, of which there is at least one.
func chooseColumns(names []string, data []Row, o raw.Options) (*columns, error) {
	c := newColumns(names, data)
	namedLabel, err := c.find(LabelName(o))
	if err != nil {
		return nil, err
	}
	usable := c.skipEmptyAndIndex(data, namedLabel, o)
	rating := c.ratingsLabel(usable, data, o)
	c.label = namedLabel
	if c.label < 0 {
		c.label, err = c.chooseLabel(usable, rating, data, o)
		if err != nil {
			return nil, err
		}
	}
	c.keepRatingsIfLabel(o)
	if o.ID != "" {
		c.id, err = c.findGiven("--id-column", o.ID)
		if err != nil {
			return nil, err
		}
	}
	others := slices.DeleteFunc(usable, func(column int) bool { return column == c.label })
	switch {
	case c.hasHeader() && NamesOf(o.Like) != nil:
		return c, c.matchByName(others, o)
	case o.Like != nil && o.Like.Table != nil:
		return c, c.matchByPlace(others, o)
	}
	return c, c.chooseFeatures(others, o)
}

func newColumns(names []string, data []Row) *columns {
	c := &columns{id: -1, unread: map[int]string{}}
	if names == nil {
		// The first row's last cells may be missing values, so the other rows have a say too.
		for _, r := range data {
			if r.Width() <= len(data[0].Cells) {
				c.width = max(c.width, r.Width())
			}
		}
		return c
	}
	c.width = Row{Cells: names}.Width()
	c.names = names[:c.width]
	c.byName = map[string][]int{}
	for column := range c.width {
		name := c.foldedName(column)
		c.byName[name] = append(c.byName[name], column)
	}
	return c
}

func (c *columns) hasHeader() bool { return c.names != nil }

// foldedName returns a column's name in the form that is compared. It is empty without a header.
func (c *columns) foldedName(column int) string {
	if !c.hasHeader() {
		return ""
	}
	return cell.Fold(c.names[column])
}

// describe returns what messages call a column.
func (c *columns) describe(column int) string {
	if column < len(c.names) && !cell.IsBlank(c.names[column]) {
		return fmt.Sprintf("column %.40q", strings.TrimSpace(c.names[column]))
	}
	return fmt.Sprint("column ", column+1)
}

// find returns the column with that name, or -1. It is an error if there are two.
func (c *columns) find(name string) (int, error) {
	found := c.byName[cell.Fold(name)]
	switch {
	case len(found) == 0 || name == "":
		return -1, nil
	case len(found) > 1:
		return -1, fmt.Errorf("columns %d and %d are both named %.40q", found[0]+1, found[1]+1, name)
	}
	return found[0], nil
}

// findGiven returns the column that the user gave to a flag, by name or by number.
func (c *columns) findGiven(flag, given string) (int, error) {
	column, err := c.find(given)
	if err != nil || column >= 0 {
		return column, err
	}
	number, err := strconv.Atoi(given)
	if err == nil && number >= 1 && number <= c.width {
		return number - 1, nil
	}
	return -1, c.noSuchColumn(flag, given)
}

func (c *columns) findAllGiven(flag string, list []string) ([]int, error) {
	var found []int
	for _, given := range list {
		column, err := c.findGiven(flag, given)
		if err != nil {
			return nil, err
		}
		if column == c.label && flag != "--categorical" {
			return nil, fmt.Errorf("%s names %s, which holds the labels", flag, c.describe(column))
		}
		found = append(found, column)
	}
	return found, nil
}

func (c *columns) noSuchColumn(flag, given string) error {
	if !c.hasHeader() {
		return fmt.Errorf("it has no header, so %s must be a number from 1 to %d, not %q", flag, c.width, given)
	}
	return fmt.Errorf("it has no column %q for %s; its first are %.40q%s",
		given, flag, c.names[:min(12, c.width)], c.encodingAdvice())
}

// encodingAdvice is for a message about a name that was not found.
func (c *columns) encodingAdvice() string {
	for _, name := range c.names {
		if strings.ContainsRune(name, '\uFFFD') {
			return fmt.Sprintf("; the name %.40q %v", name, raw.ErrNotUTF8)
		}
	}
	return ""
}

// skipEmptyAndIndex returns the columns that may be the label or a feature. It leaves
// out the empty ones, which it lists in c.empty, and an index at the start of the rows.
// namedLabel is the column that has the label's name, or -1.
func (c *columns) skipEmptyAndIndex(data []Row, namedLabel int, o raw.Options) (usable []int) {
	for column := range c.width {
		name := c.foldedName(column)
		leading := len(usable) == 0
		// Without a header, an empty column after the margin is missing data.
		mayBeEmpty := name == "" && (leading || c.hasHeader())
		isLabel := column == namedLabel || o.Label == strconv.Itoa(column+1)
		isDeclared := slices.ContainsFunc(o.Categorical, func(given string) bool { return cell.Fold(given) == name })
		mayBeIndex := c.hasHeader() && leading && !isLabel && !isDeclared
		switch {
		case mayBeEmpty && isEmptyColumn(data, column):
			c.empty = append(c.empty, column)
		case mayBeIndex && isIndex(name, column, data, namedLabel >= 0):
			o.Logger().Info("skipping a column that only names the rows", "column", column+1)
		default:
			usable = append(usable, column)
		}
	}
	return usable
}

// pandasIndex matches an index that has been saved, and perhaps read and saved again.
var pandasIndex = regexp.MustCompile(`^unnamed: 0(\.[0-9]+)*$`)

// isIndex reports whether a leading column is the index that pandas or R gives to rows.
func isIndex(name string, column int, data []Row, labelIsElsewhere bool) bool {
	if name == "index" || name == "level_0" {
		return IsRowNumbers(data, column)
	}
	unnamed := (name == "" && column == 0) || pandasIndex.MatchString(name)
	if !unnamed {
		return false
	}
	// An unnamed column of words may be the label.
	first := data[0].Cells
	return labelIsElsewhere || (column < len(first) && cell.IsNumber(first[column]))
}

// chooseFeatures takes the columns other than the label, except those to ignore and one named id.
func (c *columns) chooseFeatures(others []int, o raw.Options) error {
	ignored, err := c.findAllGiven("--ignore-columns", o.Ignore)
	if err != nil {
		return err
	}
	c.categorical, err = c.findAllGiven("--categorical", o.Categorical)
	if err != nil {
		return err
	}
	c.labelDeclared = slices.Contains(c.categorical, c.label)
	for _, column := range others {
		switch {
		case slices.Contains(ignored, column) || column == c.id:
			c.unread[column] = raw.Ignored
		case slices.Contains(c.categorical, column) || c.isRatingsID(column):
			c.features = append(c.features, column)
		case c.foldedName(column) == "id":
			c.unread[column] = raw.NamedID
		case c.ratings != nil && column == c.ratings.time:
			c.unread[column] = raw.RatingTime
		default:
			c.features = append(c.features, column)
		}
	}
	if c.features == nil {
		return errors.New("it has no column of features")
	}
	return nil
}
