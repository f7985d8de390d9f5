package columns

import (
	"math"
	"slices"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// This file is for examples that stay on disk. There a category is the raw.KeyOf its word,
// and only a sample of the values is at hand.

// A KeyEncoder writes the inputs of such examples. Many goroutines may use it at once.
type KeyEncoder struct {
	columns []encoding
	// placeOf has each category's place by its key, for each column that lists its categories.
	placeOf []map[uint64]int32
}

// NewKeyEncoder takes the examples' column for each used column of the table.
func NewKeyEncoder(e *raw.Examples, read []raw.Column, table schema.Table) (*KeyEncoder, error) {
	// With no words to look up, this only lays the inputs out.
	laidOut, err := NewEncoder(e, read, table, make(Vocabulary, len(read)))
	if err != nil {
		return nil, err
	}
	encoder := &KeyEncoder{columns: laidOut.columns}
	for i, c := range encoder.columns {
		encoder.columns[i].placeOf = nil
		places := make(map[uint64]int32, len(c.Categories))
		for place, word := range c.Categories {
			places[uint64(raw.KeyOf(word))] = int32(place)
		}
		encoder.placeOf = append(encoder.placeOf, places)
	}
	return encoder, nil
}

// Encode writes the float32 inputs, which must hold zeros, and the ids of an example with those values.
func (e *KeyEncoder) Encode(values []float64, inputs []float32, ids []int32) {
	for i := range e.columns {
		c := &e.columns[i]
		x := values[c.at]
		switch {
		case c.Hash != nil:
			ids[c.idInput] = int32(x)
		case c.Kind == schema.Category:
			place, known := e.placeOf[i][uint64(x)]
			if !known {
				place = unseen
			}
			c.encodeCategory(place, inputs[c.firstInput:][:c.width], ids)
		default:
			c.encodeNumber(x, inputs[c.firstInput:][:c.width])
		}
	}
}

// quantitiesOf returns the values of a column of numbers or dates. To a sample it adds what
// only the rest has: the lowest value, the highest and a missing one.
func quantitiesOf(e *raw.Examples, read raw.Column) []float64 {
	values := valuesOf(e, read.At)
	if e.Whole == nil {
		return values
	}
	whole := e.Whole.Summaries[read.At]
	for _, extreme := range []float64{whole.Low, whole.High} {
		if !math.IsInf(extreme, 0) && !slices.Contains(values, extreme) {
			values = append(values, extreme)
		}
	}
	if read.Missing > 0 && !slices.ContainsFunc(values, math.IsNaN) {
		values = append(values, math.NaN())
	}
	return values
}

// tallyOf counts the words of a column, unless that was done as it went to disk.
func tallyOf(values []float64, read raw.Column) raw.WordTally {
	if read.Tally != nil {
		return *read.Tally
	}
	counts := make([]int, len(read.Words))
	for _, word := range values {
		counts[int(word)]++
	}
	return raw.WordTally{Counts: counts}
}
