// Package sparse holds the rows of large tables, in memory and in files.
//
// A row is made when it is first updated. Until then it has its starting values, which follow
// from its id, so nothing need store it. A made row has a record, which is some vectors as wide
// as the table: the row's values, and then each of the optimizer's moments.
package sparse

import (
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
)

// Rows are some rows of one table. IDs is in increasing order, with no repeats. Values has
// the same number of values for each id.
type Rows struct {
	IDs    []int32
	Values []float32
}

// Row returns the values of the row at place i, given how many each row has.
func (r Rows) Row(i, length int) []float32 { return r.Values[i*length:][:length] }

// Part returns the rows from one place up to another, given how many values each has.
func (r Rows) Part(first, end, length int) Rows {
	return Rows{IDs: r.IDs[first:end], Values: r.Values[first*length : end*length]}
}

// Starting returns the places of the rows that start within a range of values.
func Starting(from, to, length int) (first, end int) {
	return (from + length - 1) / length, (to + length - 1) / length
}

// Resize makes room for count rows of that length, with undefined contents.
func (r *Rows) Resize(count, length int) {
	r.IDs = slices.Grow(r.IDs[:0], count)[:count]
	r.Values = slices.Grow(r.Values[:0], count*length)[:count*length]
}

// add appends a row of that length. It drops any further values, and has zeros for any that are missing.
func (r *Rows) add(id int32, values []float32, length int) {
	values = values[:min(len(values), length)]
	r.IDs = append(r.IDs, id)
	r.Values = append(r.Values, values...)
	r.Values = append(r.Values, make([]float32, length-len(values))...)
}

// Clone returns a copy that shares no memory.
func (r Rows) Clone() Rows { return Rows{IDs: slices.Clone(r.IDs), Values: slices.Clone(r.Values)} }

// Increasing reports whether ids are in increasing order, with no repeats, and all from
// first up to end.
func Increasing(ids []int32, first, end int) bool {
	least := first
	for _, id := range ids {
		if int(id) < least {
			return false
		}
		least = int(id) + 1
	}
	return least <= end
}

// A Reader reads one table, a little at a time. Many goroutines may use it at once, unless
// the table is being updated.
type Reader interface {
	Table() graph.Table
	// Lookup fills in the values of the rows that it is given the ids of.
	Lookup(rows Rows) error
	// Len is the number of rows that have been made.
	Len() int
	// Page sets page to the made rows whose ids are from first up to end. It gives that many
	// vectors of each row's record, and zeros for any that the reader lacks.
	Page(page *Rows, first, end, vectors int) error

	// Keep returns a reader of the table as it is now, which lasts until it is released.
	Keep() Reader
	// Release frees what the reader holds. Without that, it is freed when it is garbage.
	Release()
}

// An Appender is a table that is being filled from its pages.
type Appender interface {
	Reader
	// Append adds whole records, whose ids come after all that it has.
	Append(page Rows) error
}

// Release releases each of the readers.
func Release(readers []Reader) {
	for _, reader := range readers {
		reader.Release()
	}
}

// pageValues bounds the values in a page, which is then 2 MiB.
const pageValues = 1 << 19

// PageLen returns how many rows fit in a page, with that many vectors of each.
func PageLen(table graph.Table, vectors int) int { return max(1, pageValues/(vectors*table.Width)) }

// EachPage passes every made row to use, in order, with that many vectors. A page is valid
// only during its call.
func EachPage(reader Reader, vectors int, use func(page Rows) error) error {
	return eachRange(reader, vectors, func(page Rows, _, _ int) error { return use(page) })
}

func eachRange(reader Reader, vectors int, use func(page Rows, first, end int) error) error {
	table := reader.Table()
	var page Rows
	length := PageLen(table, vectors)
	for first := 0; first < table.Rows; first += length {
		end := min(first+length, table.Rows)
		if err := reader.Page(&page, first, end, vectors); err != nil {
			return err
		}
		if err := use(page, first, end); err != nil {
			return err
		}
	}
	return nil
}

// EachPart passes the values of every row, made or not, to use, in order. A part is valid
// only during its call.
func EachPart(reader Reader, use func(values []float32) error) error {
	var part Rows
	return eachRange(reader, 1, func(page Rows, first, end int) error {
		fillRange(&part, page, reader.Table(), first, end)
		return use(part.Values)
	})
}

// fillRange sets all to the values of every row from first up to end, given those that were made.
func fillRange(all *Rows, made Rows, table graph.Table, first, end int) {
	start := newInitializer(table)
	all.Resize(end-first, table.Width)
	next := 0
	for i := range all.IDs {
		all.IDs[i] = int32(first + i)
		row := all.Row(i, table.Width)
		if next < len(made.IDs) && made.IDs[next] == all.IDs[i] {
			copy(row, made.Row(next, table.Width))
			next++
		} else {
			start.fill(row, all.IDs[i])
		}
	}
}
