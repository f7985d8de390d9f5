package table

import (
	"cmp"
	"math"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/formats/schema"
)

// A feature gathers the cells of one column that are not plain numbers. Those that are
// go straight to the examples' values.
type feature struct {
	column int // in the file
	at     int // among an example's values

	notation cell.Notation
	texts    []text
	indexOf  map[string]int32
	// textOf has each row's index into texts, or noText. It ends at the last row that has one.
	textOf []int32
	// firstNumberLine is that of the first plain number, or zero.
	firstNumberLine int
	// firstLargeLine is that of the first plain number above 1, or zero.
	firstLargeLine int
	// idsIfWhole says that the column was taken for ids only because its numbers are all whole.
	idsIfWhole bool

	// hash is set once the column's cells are hashed as they come. It then has no texts.
	hash          *schema.Hash
	missingHashed int // cells
	textsSurveyed int // when it was last asked whether to start hashing
}

const noText = -1

// A text is the contents of one or more cells.
type text struct {
	contents  string
	firstLine int
	rows      int
}

// add returns the value of the feature's cell in a row, which is example number index. For
// a text it returns zero, which is replaced when the column is settled.
func (f *feature) add(row Row, index int) float64 {
	contents := row.Cells[f.column]
	known, isKnown := f.indexOf[contents]
	if !isKnown {
		x, isPlain := f.parsePlain(contents)
		if isPlain {
			f.firstNumberLine = cmp.Or(f.firstNumberLine, row.Line)
			if x > 1 {
				f.firstLargeLine = cmp.Or(f.firstLargeLine, row.Line)
			}
			return x
		}
		known = f.addText(contents, row.Line)
	}
	for len(f.textOf) < index {
		f.textOf = append(f.textOf, noText)
	}
	f.textOf = append(f.textOf, known)
	f.texts[known].rows++
	return 0
}

// parsePlain reads a number that can mean only one thing.
func (f *feature) parsePlain(contents string) (float64, bool) {
	if cell.IsAmbiguous(contents) {
		return 0, false
	}
	x, err := f.notation.Parse(contents)
	return x, err == nil && math.Abs(x) < cell.MaxExact
}

func (f *feature) addText(contents string, line int) int32 {
	if f.indexOf == nil {
		f.indexOf = map[string]int32{}
	}
	// The copy keeps the map from holding on to the whole row that the cell is part of.
	contents = strings.Clone(contents)
	index := int32(len(f.texts))
	f.indexOf[contents] = index
	f.texts = append(f.texts, text{contents: contents, firstLine: line})
	return index
}

// textIn returns the index of an example's text, or noText if it has a plain number.
func (f *feature) textIn(example int) int32 {
	if example < len(f.textOf) {
		return f.textOf[example]
	}
	return noText
}
