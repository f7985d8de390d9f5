package raw

import (
	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/formats/schema"
)

// A Column is what a table's column turned out to hold. Among the examples' values, a
// date is in seconds since 1970, a category is an index into Words, and a missing number
// or date is NaN.
type Column struct {
	// Name is folded, and is empty without a header. Title is what people call the column.
	Name, Title string
	Kind        schema.Kind
	// At is the column's place among an example's values, or -1 if it was not read.
	At          int
	BeforeLabel bool

	// Words lists the categories, folded. The empty one stands for a missing value.
	Words []string
	// Tally is set if the examples stay on disk. Their values are then keys, and not indexes.
	Tally *WordTally
	// Hash is set if the values are hashed ids. There are then no Words.
	Hash *schema.Hash
	// IDOnly says that every category is to have an id of its own, however many or few they are.
	IDOnly bool
	// Declared says that the user asked for categories, so they are kept however many they are.
	Declared bool
	Missing  int
	// Unit is the sign, such as $ or %, that its numbers had.
	Unit string
	// Order is set if the dates needed one.
	Order cell.Order
	// Why is the reason for skipping the column.
	Why string
}

// A WordTally counts the words of a column.
type WordTally struct {
	// Counts has the number of cells for each of the column's Words.
	Counts []int
	// These cover the rare words that there was no room to list. The first is an estimate.
	OtherWords, OtherCells int
}

// These are the reasons for which a column is not read.
const (
	Ignored = "you asked for that"
	NamedID = "it is named id"
	// RatingTime is left out because a recommendation is asked for without one.
	RatingTime = "it is the time of the rating"
)
