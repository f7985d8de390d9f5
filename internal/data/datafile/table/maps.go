package table

import (
	"fmt"
	"strconv"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// Keys returns the name of each column that a model takes. Columns with no names are
// numbered from 1.
func Keys(like *schema.Schema) []string {
	keys := append([]string(nil), NamesOf(like)...)
	if keys != nil {
		return keys
	}
	for i, column := range like.Table {
		if column.Kind != schema.Skipped {
			keys = append(keys, strconv.Itoa(i+1))
		}
	}
	if like.Table == nil {
		for i := range graph.Size(like.Input) {
			keys = append(keys, strconv.Itoa(i+1))
		}
	}
	return keys
}

// FromMaps reads unlabelled rows, each of which has its cells under a model's Keys. There
// must be at least one. Each is read as a file with commas and that one row would be.
func FromMaps(rows []map[string]string, like *schema.Schema) (*raw.Examples, error) {
	keys := Keys(like)
	chosen := &columns{names: keys, width: len(keys), label: -1, id: -1}
	placeOf := make(map[string]int, len(keys))
	for place, key := range keys {
		placeOf[key] = place
		chosen.features = append(chosen.features, place)
	}
	source := Source{
		Examples:     &raw.Examples{Name: "the rows"},
		Notation:     cell.Notation{PointIsDecimal: true},
		Unrelated:    true,
		Place:        func(line int) string { return fmt.Sprint("row ", line) },
		ExpectedRows: func(int) int { return len(rows) },
	}
	for i, row := range rows {
		cells, err := cellsIn(row, keys, placeOf)
		if err != nil {
			return nil, fmt.Errorf("row %d %w", i+1, err)
		}
		source.Sample = append(source.Sample, Row{Line: i + 1, Cells: cells})
	}
	reader, err := newReader(source, chosen, raw.Options{Like: like, Unlabelled: true})
	if err != nil {
		return nil, err
	}
	return reader.Finish()
}

// cellsIn returns a row's cells in the order of the keys.
func cellsIn(row map[string]string, keys []string, placeOf map[string]int) ([]string, error) {
	cells := make([]string, len(keys))
	found := make([]bool, len(keys))
	for name, contents := range row {
		place, isKey := placeOf[cell.Fold(name)]
		if !isKey {
			continue
		}
		if found[place] {
			return nil, fmt.Errorf("has two columns named %.40q", keys[place])
		}
		cells[place] = contents
		found[place] = true
	}
	for place, key := range keys {
		if !found[place] {
			return nil, fmt.Errorf("has no column %.40q; for a missing value, give an empty text", key)
		}
	}
	return cells, nil
}
