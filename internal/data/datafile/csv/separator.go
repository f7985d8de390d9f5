package csv

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/table"
)

// separators are tried in this order, each on the first separatorRows rows.
const (
	separators    = "\t;,| "
	separatorRows = 50
	// twoColons stands for the "::" of MovieLens's files. It is tried if no other splits the rows.
	twoColons = ':'
)

// A fit says how well a separator splits the first rows. Only their second half is
// trusted, since the first may hold titles.
type fit struct {
	// even says that nearly all of that half has the same number of cells, and more than one.
	even bool
	// numbers counts those in that half. It tells decimal commas from the commas between cells.
	numbers int
	// rows counts all those with that number of cells. The header is one, with the right separator.
	rows int
}

func (f fit) betterThan(other fit) bool {
	if f.even != other.even {
		return f.even
	}
	return cmp.Or(cmp.Compare(f.numbers, other.numbers), cmp.Compare(f.rows, other.rows)) > 0
}

// chooseSeparator returns the one that fits best, or a comma if none splits the rows.
func chooseSeparator(text []byte) rune {
	best := ','
	var bestFit fit
	for _, separator := range separators {
		sample, _ := newRowReader(bytes.NewReader(text), separator).sample(separatorRows)
		f, words := fitOf(sample)
		// Cells such as "36 months" have spaces in them. Splitting there leaves the real separator inside words.
		holdsBest := func(word string) bool { return strings.ContainsRune(word, best) }
		spaceInCells := separator == ' ' && (bestFit.even && slices.ContainsFunc(words, holdsBest) || !f.even && len(words) > f.numbers)
		if f.betterThan(bestFit) && !spaceInCells {
			best = separator
			bestFit = f
		}
	}
	if bestFit.even {
		return best
	}
	sample, _ := newRowReader(bytes.NewReader(text), twoColons).sample(separatorRows)
	if f, _ := fitOf(sample); f.even {
		return twoColons
	}
	return best
}

// fitOf also returns the words in the second half of the rows.
func fitOf(sample []table.Row) (f fit, words []string) {
	if len(sample) == 0 {
		return fit{}, nil
	}
	end := sample[len(sample)/2:]
	var widths []int
	for _, r := range end {
		widths = append(widths, len(r.Cells))
		f.numbers += table.Count(r.Cells, cell.IsNumber)
		for _, text := range r.Cells {
			if isWord(text) {
				words = append(words, text)
			}
		}
	}
	usual := median(widths)
	if usual < 2 {
		return fit{numbers: f.numbers}, words
	}
	f.rows = countWithCells(sample, usual)
	f.even = 4*countWithCells(end, usual) >= 3*len(end)
	return f, words
}

func countWithCells(rows []table.Row, cells int) int {
	n := 0
	for _, r := range rows {
		if len(r.Cells) == cells {
			n++
		}
	}
	return n
}
