package table

import (
	"fmt"
	"slices"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// This file finds the training data's columns in a later table.

// NamesOf returns the names of the columns that a model takes, in its order. It returns
// nil if they are matched by place, or if like is nil.
func NamesOf(like *schema.Schema) []string {
	if like == nil {
		return nil
	}
	if like.Table == nil {
		return like.Columns
	}
	var names []string
	for _, column := range like.Table.Used() {
		if column.Name == "" {
			return nil
		}
		names = append(names, column.Name)
	}
	return names
}

// matchByName takes the columns in whatever order they come. others lacks the label.
func (c *columns) matchByName(others []int, o raw.Options) error {
	for _, name := range NamesOf(o.Like) {
		column, err := c.find(name)
		if err != nil {
			return err
		}
		if column < 0 {
			return fmt.Errorf("it has no column %q, which the training data has%s", name, c.encodingAdvice())
		}
		c.features = append(c.features, column)
	}
	if o.Training {
		c.warnOfUnused(others, o)
	}
	return nil
}

// warnOfUnused points out columns that would be features if the model had inputs for them.
func (c *columns) warnOfUnused(others []int, o raw.Options) {
	known := map[string]bool{"id": true}
	for _, column := range c.features {
		known[c.foldedName(column)] = true
	}
	for _, column := range o.Like.Table {
		known[column.Name] = true
	}
	unused := slices.DeleteFunc(slices.Clone(others), func(column int) bool { return known[c.foldedName(column)] })
	if len(unused) > 0 {
		o.Logger().Warn("skipping columns that the saved model does not take",
			"count", len(unused), "first", c.names[unused[0]])
	}
}

// matchByPlace needs the columns of the training file, in their order.
func (c *columns) matchByPlace(others []int, o raw.Options) error {
	want := len(o.Like.Table)
	if len(others) > want {
		// The table has columns of its own, which the user may have named.
		ignored, err := c.findAllGiven("--ignore-columns", o.Ignore)
		if err != nil {
			return err
		}
		others = slices.DeleteFunc(others, func(column int) bool { return column == c.id || slices.Contains(ignored, column) })
	}
	// A question about a user and an item need not have the time that the training rows ended in.
	endsInSkipped := o.Like.Table[want-1].Kind == schema.Skipped
	if len(others) == want-1 && c.label < 0 && endsInSkipped && o.Like.Target != nil && o.Like.Target.Range != nil {
		want--
	}
	switch {
	case len(others) == want-1 && c.label >= 0:
		return fmt.Errorf("it has %d columns, and so none for the label; trainer predict takes rows without one", want)
	case len(others) == want+1 && c.label < 0:
		return fmt.Errorf("it has %d columns, but the model takes %d; if one is the label, --label-column says which",
			len(others), want)
	case len(others) != want:
		return fmt.Errorf("it has %d columns besides the label, but the training data has %d", len(others), want)
	}
	for i, column := range o.Like.Table[:want] {
		if column.Kind != schema.Skipped {
			c.features = append(c.features, others[i])
		}
	}
	return nil
}
