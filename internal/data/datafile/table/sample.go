package table

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	// A sample is halved when it passes either of these sizes, unless it has very few rows.
	maxSampleCells = 500_000
	maxSampleBytes = 16 << 20
	minSampleRows  = 200
)

// A sample keeps some of the rows that it is offered, at random but always the same. It always
// has the first and the last, which may be a header or a row of totals.
type sample struct {
	seen   int
	random rand.PCG
	// A row is kept if its draw has this many zero bits at its end.
	halvings     int
	kept         []packedRow // in the table's order
	cells, bytes int         // of the rows that are kept
	last         Row
}

// A packedRow has its cells in one string, so that the garbage collector has little to follow.
type packedRow struct {
	line int
	draw uint64
	text string
	ends []int32 // of the cells
}

func pack(row Row, draw uint64) packedRow {
	packed := packedRow{line: row.Line, draw: draw, text: strings.Join(row.Cells, ""), ends: make([]int32, len(row.Cells))}
	end := 0
	for i, contents := range row.Cells {
		end += len(contents)
		packed.ends[i] = int32(end)
	}
	return packed
}

func (p packedRow) unpack() Row {
	row := Row{Line: p.line, Cells: make([]string, len(p.ends))}
	start := int32(0)
	for i, end := range p.ends {
		row.Cells[i] = p.text[start:end]
		start = end
	}
	return row
}

func (s *sample) offer(row Row) {
	s.last = Row{Line: row.Line, Cells: append(s.last.Cells[:0], row.Cells...)}
	draw := s.random.Uint64()
	if s.seen == 0 {
		draw = 0
	}
	s.seen++
	if !s.keeps(draw) {
		return
	}
	s.keep(pack(row, draw))
	if len(s.kept) > minSampleRows && (s.cells > maxSampleCells || s.bytes > maxSampleBytes) {
		s.halve()
	}
}

func (s *sample) keeps(draw uint64) bool { return draw&(1<<s.halvings-1) == 0 }

func (s *sample) keep(row packedRow) {
	s.kept = append(s.kept, row)
	s.cells += len(row.ends)
	s.bytes += len(row.text)
}

func (s *sample) halve() {
	before := s.kept
	s.halvings++
	s.kept = nil
	s.cells = 0
	s.bytes = 0
	for _, row := range before {
		if s.keeps(row.draw) {
			s.keep(row)
		}
	}
}

// include adds a row, once all have been offered. It returns false if the sample has it already.
func (s *sample) include(row Row) bool {
	at, found := slices.BinarySearchFunc(s.kept, row.Line, func(p packedRow, line int) int { return cmp.Compare(p.line, line) })
	if !found {
		s.kept = slices.Insert(s.kept, at, pack(row, 0))
	}
	return !found
}

// rows returns the sample, once all have been offered. There must have been at least one.
func (s *sample) rows() []Row {
	s.include(s.last)
	var rows []Row
	for _, row := range s.kept {
		rows = append(rows, row.unpack())
	}
	return rows
}
