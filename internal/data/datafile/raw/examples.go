// Package raw is what the readers of every format share: the examples that they
// return, the options that they take, and files that are read within limits.
package raw

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/cell"
)

const maxLabelBytes = 1024

// ErrNotUTF8 follows the text at fault in a message.
var ErrNotUTF8 = errors.New("is not UTF-8 text; save the file as UTF-8, or name its encoding, as in --encoding windows-1252")

// Examples are features and labels as a file has them.
type Examples struct {
	// Name is the file or the folder, for messages.
	Name string
	// Files lists every file that was read.
	Files []string
	// Shape is one example's: [features], or [channels, height, width].
	Shape []int
	Values
	// OnePerFile says that example i is the image Files[i].
	OnePerFile bool
	// Scaled says that some training image had another size than Shape.
	Scaled bool

	// Labels has an index into Classes for each example. Classes is not sorted.
	// Both are nil if the examples are unlabelled.
	Labels  []int32
	Classes []string
	// Numbers has the value of each of Classes, or NaN if it is a word.
	Numbers []float64
	// Names has what people call the classes, where that is not their label.
	Names map[string]string

	// Columns names a table's features, and Label its label, if it has a header.
	Columns []string
	Label   string
	// LabelAt is the number of a table's label column, from 1. Skipped columns do not count.
	LabelAt int
	// LabelGuessed says that the label is the first column only because nothing named it.
	LabelGuessed bool
	// LabelDeclared says that the user called the label column categories.
	LabelDeclared bool
	// LabelIsRating says that the labels are ratings, by their name or by the table's layout.
	LabelIsRating bool
	// DecimalMark is the one that a table's numbers showed, or zero.
	DecimalMark byte
	// Table describes a table's other columns. It is nil for arrays and pictures.
	Table []Column
	// IDs has each row's cell in the column that Options.ID names.
	IDs []string
	// Whole is set if the examples stay on disk.
	Whole *Whole

	// classOf has the index into Classes of each spelling that has been met.
	classOf map[string]int32
}

// Len is the number of examples in memory.
func (e *Examples) Len() int { return e.Count() / graph.Size(e.Shape) }

// HasLabel reports whether AddLabel has been given exactly that text.
func (e *Examples) HasLabel(text string) bool {
	_, known := e.classOf[text]
	return known
}

// AddLabel gives the next example a class.
func (e *Examples) AddLabel(text string) error {
	class, known := e.classOf[text]
	if !known {
		class = int32(len(e.Classes))
		if err := e.addClass(text); err != nil {
			return err
		}
	}
	e.Labels = append(e.Labels, class)
	return nil
}

func (e *Examples) addClass(text string) error {
	name, number, err := parseLabel(text)
	if err != nil {
		return err
	}
	if e.classOf == nil {
		e.classOf = map[string]int32{}
	}
	// The copy keeps the map from holding on to the whole row that the text is part of.
	e.classOf[strings.Clone(text)] = int32(len(e.Classes))
	e.Classes = append(e.Classes, name)
	e.Numbers = append(e.Numbers, number)
	return nil
}

var toPlainNumber = strings.NewReplacer(",", ".", cell.UnicodeMinus, "-")

// parseLabel tidies a label's spaces, and writes a number such as 1.0 as 1.
func parseLabel(text string) (name string, number float64, err error) {
	name = strings.Clone(norm.NFC.String(cell.SingleSpaced(text)))
	switch {
	case name == "":
		return "", 0, errors.New("the label is empty")
	case len(name) > maxLabelBytes:
		return "", 0, fmt.Errorf("the label is over the limit of %d bytes", maxLabelBytes)
	case !utf8.ValidString(name):
		return "", 0, fmt.Errorf("the label %q %w", name, ErrNotUTF8)
	case cell.IsSurelyMissing(name):
		return "", 0, fmt.Errorf("the label %q marks a missing value", name)
	}

	number, err = strconv.ParseFloat(toPlainNumber.Replace(name), 64)
	if err != nil || math.IsInf(number, 0) {
		return name, math.NaN(), nil
	}
	// Plain digits stay as they are, with any leading zeros.
	if strings.ContainsAny(name, ".,+-"+cell.UnicodeMinus) {
		name = cell.NumberCategory(number)
	}
	return name, number, nil
}
