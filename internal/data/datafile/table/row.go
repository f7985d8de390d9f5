package table

import (
	"strconv"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
)

// A Row is a line of a table, or a record.
type Row struct {
	Line  int // from 1
	Cells []string
}

// Width counts the cells up to the last that has something in it.
func (r Row) Width() int {
	n := len(r.Cells)
	for n > 0 && cell.IsBlank(r.Cells[n-1]) {
		n--
	}
	return n
}

// cellsOf returns a column's cell in each row that is wide enough to have one.
func cellsOf(data []Row, column int) []string {
	var cells []string
	for _, r := range data {
		if column < len(r.Cells) {
			cells = append(cells, r.Cells[column])
		}
	}
	return cells
}

// Count returns the number of cells that pass a test.
func Count(cells []string, test func(string) bool) int {
	n := 0
	for _, text := range cells {
		if test(text) {
			n++
		}
	}
	return n
}

// SequenceLength returns the number of cells that are whole numbers, if those count up
// from 0 or from 1. Otherwise it returns zero.
func SequenceLength(cells []string) int {
	first := 0
	length := 0
	for _, text := range cells {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			continue
		}
		if length == 0 && n == 1 {
			first = 1
		}
		if n != first+length {
			return 0
		}
		length++
	}
	return length
}

// IsRowNumbers reports whether a column counts the rows.
func IsRowNumbers(data []Row, column int) bool {
	return SequenceLength(cellsOf(data, column)) == len(data)
}

// isEmptyColumn reports whether no row has anything in a column.
func isEmptyColumn(data []Row, column int) bool {
	cells := cellsOf(data, column)
	return Count(cells, cell.IsBlank) == len(cells)
}
