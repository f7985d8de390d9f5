package raw

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/trainer/trainer/internal/support/memory"
)

// A Scan reads a table or a folder of pictures one example at a time, and keeps none of them.
type Scan struct {
	// Name is the file, the folder or the pattern, for messages.
	Name string
	// Files lists every file that Run reads.
	Files []string
	// Run gives the examples to a sink, in order. It returns their description, with no values.
	Run func(Sink) (*Examples, error)
}

// A Streamer runs a scan in the place of a reader that would keep the examples in memory.
// It is given the options with which the reader was called.
type Streamer func(context.Context, Scan, Options) (*Examples, error)

// A Sink takes the examples of a Scan.
type Sink interface {
	// Progress says how much of a stage of the work is done, from 0 to 1.
	Progress(stage string, done float64)
	// Start comes before the first example. The description's Floats is nil if every value is
	// expected to be a byte. If the description proves wrong, Start is called again, and all
	// the examples are given again.
	Start(described *Examples) error
	// Add must not keep the example's memory.
	Add(*Example) error
}

// ErrNotBytes is how a Sink refuses a value, if it was told to expect only bytes.
var ErrNotBytes = errors.New("a value is not a whole number from 0 to 255")

// An Example is one row, or one picture.
type Example struct {
	// Values has the features. For a category that is not hashed, it has the KeyOf its word.
	Values []float64
	// Words has the word of each such category, in the same place. It is nil for pictures.
	Words []string
	// Class is an index into the description's Classes, or is Unlisted.
	Class int32
	// Number is the label's value, or NaN if it is a word.
	Number float64
	// ID is a picture's file, or the cell in the column that Options.ID names.
	ID string
}

// KeyOf stands for a word where there is no room for a list of all the words. It is a hash
// that a float64 holds exactly.
func KeyOf(word string) float64 { return float64(xxhash.Sum64String(word) >> 11) }

const (
	// MaxClasses is the most that a model may have.
	MaxClasses = 10_000
	// Unlisted is the class of a scan's label that came after more than MaxClasses others.
	Unlisted = -1
)

// ClassOf returns the class of a label that has been met with exactly that text.
func (e *Examples) ClassOf(text string) (class int32, known bool) {
	class, known = e.classOf[text]
	return class, known
}

// NewClass adds a class for a label of a scan. Once there are too many, the labels can
// only be quantities, and they are no longer listed.
func (e *Examples) NewClass(text string) (class int32, number float64, err error) {
	if len(e.Classes) > MaxClasses {
		_, number, err = parseLabel(text)
		return Unlisted, number, err
	}
	if err := e.addClass(text); err != nil {
		return 0, 0, err
	}
	last := len(e.Classes) - 1
	return int32(last), e.Numbers[last], nil
}

// Whole describes examples that stay on disk. The Examples that have it hold the values
// and the labels of only the first few. For training data those are a random sample.
type Whole struct {
	Records Records
	// Shuffled says that the records are not in the order of the files.
	Shuffled bool
	// Summaries has one for each of an example's values.
	Summaries []Summary
	// Summarised is the number of examples that those cover, with any that have been held out.
	Summarised int
	// ClassCounts has the number of examples for each of Classes. It is nil if some are Unlisted.
	ClassCounts []int
	// These are checksums of the labels, as classes and as quantities.
	ClassChecksum, NumberChecksum uint64
}

// A Summary describes one value over all the examples. Low is above High if it is always missing.
type Summary struct {
	Low, High float64
	// SumOfSquares is that of the distances from Mean. Both are NaN if the value is ever missing.
	Mean, SumOfSquares float64
	Checksum           uint64
}

// Total is the number of examples, including any that are on disk.
func (e *Examples) Total() int {
	if e.Whole != nil {
		return e.Whole.Records.Len
	}
	return e.Len()
}

// LabelCounts returns the number of examples for each of Classes. If a stream has too
// many different labels to count, it counts those of the sample.
func (e *Examples) LabelCounts() []int {
	if e.Whole != nil && e.Whole.ClassCounts != nil {
		return e.Whole.ClassCounts
	}
	counts := make([]int, len(e.Classes))
	for _, label := range e.Labels {
		counts[label]++
	}
	return counts
}

// IsByte reports whether a value is a whole number from 0 to 255.
func IsByte(x float64) bool { return x >= 0 && x <= math.MaxUint8 && x == float64(uint8(x)) }

// SuggestStream adds the remedy to an error that says that data does not fit in memory.
func SuggestStream(err error, o Options) error {
	tooLarge := errors.Is(err, memory.ErrTooBig) || errors.Is(err, errOverLimit)
	if !tooLarge || o.Stream != nil {
		return err
	}
	return fmt.Errorf("%w; --stream reads it from disk as it is needed", err)
}
