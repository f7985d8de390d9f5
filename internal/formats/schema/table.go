package schema

import (
	"cmp"
	"math"
	"slices"
)

// A Kind is what a table's column is taken for.
type Kind string

const (
	Number   Kind = "number"
	Category Kind = "category"
	Date     Kind = "date"
	// Skipped columns are listed so that a file with no header can be matched by place.
	Skipped Kind = "skipped"
)

// A Column says how one column of a table becomes inputs. docs/formats.md has the formulas.
type Column struct {
	// Name is folded. It is empty if the columns are matched by place.
	Name string `json:"name,omitempty"`
	Kind Kind   `json:"kind"`

	// A number, or a date in seconds since 1970, becomes (x - Center) / Scale, with a limit
	// on how far that goes. A missing one is taken for Center.
	Center float64 `json:"center,omitempty"`
	Scale  float64 `json:"scale,omitempty"`
	// Edges, if set, cuts the numbers into bins. Each bin's input is BinWeight times the share of
	// the bin that lies between Center and x. It is negative if x is below Center.
	Edges     []float64 `json:"edges,omitempty"`
	BinWeight float64   `json:"bin_weight,omitempty"`
	// Marked adds an input that is 1 for a missing value.
	Marked bool `json:"marked,omitempty"`
	// Unit is the sign, such as $ or %, that the training data's numbers had.
	Unit string `json:"unit,omitempty"`

	// Calendar lists the parts of a date that are one-hot inputs too.
	Calendar []CalendarPart `json:"calendar,omitempty"`
	// Order is set if the training data wrote dates such as 25/04/2024.
	Order string `json:"order,omitempty"`

	// Categories has the words with a place of their own, folded. The empty one is a missing value.
	Categories []string `json:"categories,omitempty"`
	// Other adds a one-hot input that all other words share. Without it, they are all zeros.
	Other bool `json:"other,omitempty"`
	// Embedded categories are ids in place of one-hot inputs. Other words have the id before them.
	Embedded bool `json:"embedded,omitempty"`
	// IDOnly leaves out the float32 input by which an embedded column marks other words.
	IDOnly bool `json:"id_only,omitempty"`
	// Hash, if set, takes the place of Categories in a column that is IDOnly.
	Hash *Hash `json:"hash,omitempty"`
}

// A CalendarPart is a part of a date that repeats.
type CalendarPart string

const (
	Month   CalendarPart = "month"
	Weekday CalendarPart = "weekday"
	Hour    CalendarPart = "hour"
)

// Size returns the number of values that the part can have, or zero for an unknown part.
func (p CalendarPart) Size() int {
	switch p {
	case Month:
		return 12
	case Weekday:
		return 7
	case Hour:
		return 24
	}
	return 0
}

// Width returns the number of float32 inputs that the column becomes.
func (c Column) Width() int {
	switch {
	case c.Kind == Skipped || c.IDOnly:
		return 0
	case c.Embedded:
		return 1 // It says that the word is not among the categories.
	case c.Kind == Category && c.Other:
		return len(c.Categories) + 1
	case c.Kind == Category:
		return len(c.Categories)
	}
	width := 1 + max(0, len(c.Edges)-1)
	if c.Marked {
		width++
	}
	for _, part := range c.Calendar {
		width += part.Size()
	}
	return width
}

func (c Column) consistent() bool {
	if c.IDOnly && !c.Embedded {
		return false
	}
	if c.Hash != nil {
		return c.Kind == Category && c.IDOnly && c.Categories == nil && c.Hash.Buckets >= 1 && c.Hash.Buckets <= MaxBuckets
	}
	switch c.Kind {
	case Skipped:
		return !c.Embedded
	case Category:
		return len(c.Categories) > 0
	case Number, Date:
		for i := 1; i < len(c.Edges); i++ {
			if c.Edges[i] <= c.Edges[i-1] {
				return false
			}
		}
		isUnknown := func(part CalendarPart) bool { return part.Size() == 0 }
		return c.Scale > 0 && !c.Embedded && !slices.ContainsFunc(c.Calendar, isUnknown)
	}
	return false
}

// A Table lists every column but the label, in the order of the training file.
type Table []Column

// Width returns the number of float32 inputs of an example.
func (t Table) Width() int {
	width := 0
	for _, column := range t {
		width += column.Width()
	}
	return width
}

// Embedding returns the number of embedded columns, and of the ids that they have together.
func (t Table) Embedding() (columns, ids int) {
	for _, column := range t {
		if column.Embedded {
			columns++
			ids += 1 + len(column.Categories)
		}
	}
	return columns, cmp.Or(t.Buckets(), ids)
}

// Buckets returns the number of ids that the hashed columns share, or zero if there are none.
func (t Table) Buckets() int {
	for _, column := range t {
		if column.Hash != nil {
			return column.Hash.Buckets
		}
	}
	return 0
}

// IDsOnly reports whether the table has categories, and each is nothing but an id.
func (t Table) IDsOnly() bool {
	return slices.ContainsFunc(t, func(c Column) bool { return c.IDOnly })
}

// consistent also sees that the categories are all hashed alike, or all IDOnly, if any is.
func (t Table) consistent() bool {
	buckets := t.Buckets()
	idsOnly := t.IDsOnly()
	for _, column := range t {
		if !column.consistent() {
			return false
		}
		if column.Kind == Category && (column.IDOnly != idsOnly || (Table{column}).Buckets() != buckets) {
			return false
		}
	}
	return true
}

// Used returns the columns that are not skipped.
func (t Table) Used() Table {
	return slices.DeleteFunc(slices.Clone(t), func(c Column) bool { return c.Kind == Skipped })
}

// The names of the inputs of a model for a table that has embedded columns. If the table
// has no float32 inputs, there is no NumbersInput.
const (
	NumbersInput    = "input"
	CategoriesInput = "categories"
)

// A Target says that the label is a number. The model learns it as (label - Mean) / Scale.
type Target struct {
	Mean  float64 `json:"mean"`
	Scale float64 `json:"scale"`
	// Range is set for ratings. The built-in models keep their predictions within it.
	Range *Range `json:"range,omitempty"`
}

// A Range has the lowest and the highest label of the training data.
type Range struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Standardise turns a label into the output that the model should give.
func (t Target) Standardise(label float64) float32 { return float32((label - t.Mean) / t.Scale) }

// Restore turns an output into the label's own units.
func (t Target) Restore(output float32) float64 { return math.FMA(float64(output), t.Scale, t.Mean) }
