package columns

import (
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// An Encoder writes the inputs of some examples. Many goroutines may use it at once.
type Encoder struct {
	examples *raw.Examples
	columns  []encoding
	// hashedAt has the place among an example's values of each hashed column. Those values are
	// the ids already, and such columns are the only ones with ids.
	hashedAt []int
	// unhashed has the indexes of the other columns.
	unhashed []int
}

// An encoding is one column, matched to the examples.
type encoding struct {
	schema.Column
	at         int // among an example's values
	firstInput int
	width      int

	// These are for categories. placeOf has the place of each of the examples' words, or unseen.
	placeOf []int32
	idInput int
	firstID int32
}

const unseen = -1

// A Vocabulary has the place of each category, for each used column of a table.
type Vocabulary []map[string]int32

// NewVocabulary indexes a table's categories. That takes time, so a service does it once.
func NewVocabulary(table schema.Table) Vocabulary {
	var v Vocabulary
	for _, column := range table.Used() {
		places := make(map[string]int32, len(column.Categories))
		for place, word := range column.Categories {
			places[word] = int32(place)
		}
		v = append(v, places)
	}
	return v
}

// NewEncoder takes the examples' column for each used column of the table.
func NewEncoder(e *raw.Examples, read []raw.Column, table schema.Table, vocabulary Vocabulary) (*Encoder, error) {
	encoder := &Encoder{examples: e}
	var inputs, idInputs int
	var ids int32
	for i, column := range table.Used() {
		if read[i].Kind != column.Kind && (column.Kind == schema.Category || read[i].Kind == schema.Category) {
			return nil, fmt.Errorf("%s has numbers where the model takes categories; give it a table", e.Name)
		}
		c := encoding{Column: column, at: read[i].At, firstInput: inputs, width: column.Width()}
		inputs += c.width
		for _, word := range read[i].Words {
			place, known := vocabulary[i][word]
			if !known {
				place = unseen
			}
			c.placeOf = append(c.placeOf, place)
		}
		if column.Embedded {
			c.idInput = idInputs
			c.firstID = ids
			idInputs++
			ids += int32(1 + len(column.Categories))
		}
		if column.Hash != nil {
			encoder.hashedAt = append(encoder.hashedAt, c.at)
		} else {
			encoder.unhashed = append(encoder.unhashed, i)
		}
		encoder.columns = append(encoder.columns, c)
	}
	return encoder, nil
}

// Encode writes an example's float32 inputs, which must hold zeros, and its ids.
func (e *Encoder) Encode(example int, inputs []float32, ids []int32) {
	first := example * e.examples.Shape[0]
	for i, at := range e.hashedAt {
		ids[i] = int32(e.examples.At(first + at))
	}
	for _, i := range e.unhashed {
		c := &e.columns[i]
		x := e.examples.At(first + c.at)
		own := inputs[c.firstInput:][:c.width]
		if c.Kind == schema.Category {
			c.encodeCategory(c.placeOf[int(x)], own, ids)
		} else {
			c.encodeNumber(x, own)
		}
	}
}

// Unseen returns the number of cells in each used column whose word has no place of its own.
func (e *Encoder) Unseen() []int {
	counts := make([]int, len(e.columns))
	for i, c := range e.columns {
		if c.Kind != schema.Category || c.Hash != nil {
			continue
		}
		for example := range e.examples.Len() {
			if c.placeOf[int(e.examples.At(example*e.examples.Shape[0]+c.at))] == unseen {
				counts[i]++
			}
		}
	}
	return counts
}

func (c *encoding) encodeCategory(place int32, inputs []float32, ids []int32) {
	if c.Embedded {
		ids[c.idInput] = c.firstID + 1 + place
	}
	switch {
	case c.IDOnly:
	case place != unseen && !c.Embedded:
		inputs[place] = 1
	case place == unseen && (c.Other || c.Embedded):
		inputs[len(inputs)-1] = 1
	}
}

// encodeNumber writes the number, its bins, its mark and the parts of a date, in that order.
func (c *encoding) encodeNumber(x float64, inputs []float32) {
	missing := math.IsNaN(x)
	if missing {
		x = c.Center
	}
	inputs[0] = float32(limit((x - c.Center) / c.Scale))
	inputs = inputs[1:]
	if len(c.Edges) > 0 {
		c.encodeBins(x, inputs)
		inputs = inputs[len(c.Edges)-1:]
	}
	if c.Marked {
		if missing {
			inputs[0] = 1
		}
		inputs = inputs[1:]
	}
	if missing {
		return
	}
	for _, part := range c.Calendar {
		inputs[placeIn(part, x)] = 1
		inputs = inputs[part.Size():]
	}
}

// encodeBins is the piecewise linear encoding of Gorishniy, Rubachev and Babenko (2022),
// less that of the center. So a typical row is near zero, and many inputs are exactly zero.
func (c *encoding) encodeBins(x float64, inputs []float32) {
	low, high := x, c.Center
	weight := -c.BinWeight
	if x > c.Center {
		low, high = c.Center, x
		weight = c.BinWeight
	}
	edges := c.Edges
	for bin := max(0, sort.SearchFloat64s(edges, low)-1); bin+1 < len(edges) && edges[bin] < high; bin++ {
		from, to := edges[bin], edges[bin+1]
		switch {
		case low <= from && to <= high:
			inputs[bin] = float32(weight)
		case low < to:
			inputs[bin] = float32(weight * ((min(high, to) - max(low, from)) / (to - from)))
		}
	}
}

// limit leaves a standardised number alone up to 4, and bends it from there toward 8.
func limit(z float64) float64 {
	const straight = 4
	beyond := math.Abs(z) - straight
	if beyond <= 0 {
		return z
	}
	return math.Copysign(straight+straight/(1+straight/beyond), z)
}

// placeIn returns a date's month, weekday or hour, counted from 0.
func placeIn(part schema.CalendarPart, seconds float64) int {
	date := time.Unix(int64(seconds), 0).UTC()
	switch part {
	case schema.Month:
		return int(date.Month()) - 1
	case schema.Weekday:
		return int(date.Weekday())
	}
	return date.Hour()
}
