package datafile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Fold returns what the spellings of a name have in common.
func Fold(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(norm.NFKC.String(name)), " "))
}

// isValue also holds for the usual marks of a missing number, so that a row of
// them is reported, and not taken for names.
func isValue(cell string) bool {
	return isNumber(cell) || slices.Contains([]string{"na", "n/a", "#n/a", "nan", "null", "none", "?", "inf", "-inf"}, Fold(cell))
}

// counts reports whether the row's numbers count up from 0 or 1, as the names that
// pandas gives to columns do, for longer than data would.
func (r row) counts() bool {
	var numbers []int
	for _, cell := range r.cells {
		if n, err := strconv.Atoi(strings.TrimSpace(cell)); err == nil {
			if numbers = append(numbers, n); n != numbers[0]+len(numbers)-1 {
				return false
			}
		}
	}
	return len(numbers) >= 8 && len(numbers) >= r.width()-2 && (numbers[0] == 0 || numbers[0] == 1)
}

// findHeader splits a table's first rows into titles, a header if there is one,
// and data. label is the name that the label column may have, folded.
func findHeader(sample []row, label string) (titles []row, header *row, data []row, err error) {
	hasLabel := func(r row) bool { return slices.ContainsFunc(r.cells, func(c string) bool { return Fold(c) == label }) }
	// The usual row of data says how wide the table is, and how many numbers a row has.
	var widths, values []int
	for _, r := range sample[:min(len(sample), 200)] {
		if n := count(r.cells, isValue); n > 0 {
			widths, values = append(widths, r.width()), append(values, n)
		}
	}
	if widths == nil {
		return nil, nil, nil, errors.New("it has no rows of numbers")
	}
	slices.Sort(widths)
	slices.Sort(values)
	width, numbers := widths[len(widths)/2], values[len(values)/2]

	start, at := 0, -1
	var candidates []int
	for ; start < len(sample); start++ {
		r := sample[start]
		n, words := count(r.cells, isValue), count(r.cells, func(c string) bool { return !blank(c) && !isValue(c) })
		named := n == 0 || at < 0 && (hasLabel(r) || r.counts() || 2*n < numbers && words > n+1)
		if !named && r.width() >= width {
			break
		}
		if named && 2*r.width() > width && n+words >= min(2, width) {
			if candidates = append(candidates, start); at < 0 && hasLabel(r) && r.width() >= width {
				at = start
			}
		}
	}
	if full := slices.DeleteFunc(slices.Clone(candidates), func(i int) bool { return sample[i].width() < width }); at < 0 && len(full) > 1 {
		return nil, nil, nil, fmt.Errorf("lines %d and %d both look like the header; remove one", sample[full[0]].line, sample[full[1]].line)
	} else if at < 0 && candidates != nil {
		at = slices.Concat(candidates, full)[len(candidates)+len(full)-1]
	}
	if at >= 0 {
		return sample[:at], &sample[at], sample[at+1:], nil
	}
	// A short row of numbers is no title, and will be reported.
	start = slices.IndexFunc(sample, func(r row) bool { return count(r.cells, isValue) > 0 })
	return sample[:start], nil, sample[start:], nil
}

// columns says what each column of a table is for. Those of its width that are
// not listed are skipped, and any beyond it must be empty.
type columns struct {
	names    []string // nil without a header
	width    int
	label    int // or -1
	features []int
	empty    []int // margins
}

func (c *columns) describe(i int) string {
	if i < len(c.names) && !blank(c.names[i]) {
		return fmt.Sprintf("column %.40q", strings.TrimSpace(c.names[i]))
	}
	return fmt.Sprint("column ", i+1)
}

// finder returns a function that gives the column of a name, or -1.
func (c *columns) finder() func(name string) (int, error) {
	places := map[string][]int{}
	for i, name := range c.names {
		places[Fold(name)] = append(places[Fold(name)], i)
	}
	return func(name string) (int, error) {
		switch at := places[Fold(name)]; {
		case len(at) == 0 || name == "":
			return -1, nil
		case len(at) > 1:
			return -1, fmt.Errorf("columns %d and %d are both named %.40q", at[0]+1, at[1]+1, name)
		default:
			return at[0], nil
		}
	}
}

// chooseColumns takes the first rows of data, of which there is at least one.
func chooseColumns(header *row, data []row, o Options) (*columns, error) {
	c := &columns{label: -1}
	if header != nil {
		c.width = header.width()
		c.names = header.cells[:c.width]
	} else if c.width = data[0].width(); len(data) > 1 && data[1].width() <= len(data[0].cells) {
		c.width = max(c.width, data[1].width()) // the first row's last cell may be empty
	}
	var used []int
	for i := range c.width {
		name := ""
		if header != nil {
			name = Fold(c.names[i])
		}
		switch {
		case name == "" && len(used) == 0 && !slices.ContainsFunc(data, func(r row) bool { return i < len(r.cells) && !blank(r.cells[i]) }):
			c.empty = append(c.empty, i)
		case header != nil && i == 0 && (name == "" || name == "unnamed: 0") && isNumber(data[0].cells[0]) && o.Label != "1":
			o.log().Info("skipping the first column, which has no name and numbers the rows")
		default:
			used = append(used, i)
		}
	}
	find := c.finder()
	if err := c.chooseLabel(used, find, o); err != nil {
		return nil, err
	}
	if header != nil && o.Like != nil && o.Like.Columns != nil {
		return c, c.matchFeatures(o.Like.Columns, find)
	}
	for _, i := range used {
		if i != c.label && header != nil && Fold(c.names[i]) == "id" {
			o.log().Info("skipping the column id")
		} else if i != c.label {
			c.features = append(c.features, i)
		}
	}
	if c.features == nil {
		return nil, errors.New("it has no column of features")
	}
	return c, nil
}

func (c *columns) chooseLabel(used []int, find func(string) (int, error), o Options) (err error) {
	if c.label, err = find(labelName(o)); err != nil || c.label >= 0 {
		return err
	}
	if number, err := strconv.Atoi(o.Label); err == nil && slices.Contains(used, number-1) {
		c.label = number - 1
		return nil
	}
	switch {
	case o.Label != "" && c.names == nil:
		return fmt.Errorf("it has no header, so --label-column must be a number from 1 to %d, not %q", c.width, o.Label)
	case o.Label != "":
		return fmt.Errorf("it has no column %q; its first are %.40q", o.Label, c.names[:min(12, c.width)])
	}
	if c.label, err = find("label"); err != nil || c.label >= 0 || o.Unlabelled || used == nil {
		return err
	}
	if c.label = used[0]; o.Like == nil {
		return nil
	}
	if c.names != nil && o.Like.Label != "" {
		return fmt.Errorf("it has no column %q, which holds the labels; trainer predict takes rows without them", o.Like.Label)
	}
	if at := o.Like.LabelAt; at > 0 && at <= len(used) {
		c.label = used[at-1]
	}
	return nil
}

func labelName(o Options) string {
	if o.Like != nil {
		return cmp.Or(o.Label, o.Like.Label, "label")
	}
	return cmp.Or(o.Label, "label")
}

// matchFeatures finds the training data's columns, in whatever order they come.
func (c *columns) matchFeatures(names []string, find func(string) (int, error)) error {
	for _, name := range names {
		i, err := find(name)
		if i < 0 {
			return cmp.Or(err, fmt.Errorf("it has no column %q, which the training data has", name))
		}
		c.features = append(c.features, i)
	}
	return nil
}
