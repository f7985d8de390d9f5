// Package lookup is the host's part in a model's large tables. For each batch it finds the
// distinct ids that each table is asked for, and tells the device where each id's row will be.
// Its caller then fills those rows in.
package lookup

import (
	"fmt"

	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training/sparse"
)

// Tables serves one plan, and allocates nothing to do so. Wherever it takes or gives a list
// of rows, that has an entry for each of the model's tables.
type Tables struct {
	fields []graph.Op
	ids    []int32 // These are the int32 fields of the batch, end to end.
	tables []table
	rows   []sparse.Rows
}

type table struct {
	width   int
	rows    plan.Buffer // It is absent if the plan does not use the table.
	lookups []lookup
	sorter  sorter
}

type lookup struct {
	sources []int32 // These say where in Tables.ids each of the lookup's ids is.
	places  plan.Buffer
}

// New is for a unit that has compiled its graphs. fields are the inputs that those may use.
func New(unit *compile.Unit, tables []graph.Table, fields []graph.Op) (*Tables, error) {
	t := &Tables{fields: fields, rows: make([]sparse.Rows, len(tables))}
	for _, described := range tables {
		table, err := newTable(unit, described, fields)
		if err != nil {
			return nil, err
		}
		t.tables = append(t.tables, table)
	}
	return t, nil
}

func newTable(unit *compile.Unit, described graph.Table, fields []graph.Op) (table, error) {
	t := table{width: described.Width, rows: unit.TableRows(described.Name)}
	count := 0
	for _, use := range unit.Lookups() {
		if use.Table != described.Name {
			continue
		}
		sources, err := use.Sources(fields)
		if err != nil {
			return table{}, err
		}
		t.lookups = append(t.lookups, lookup{sources: sources, places: use.Places})
		count += len(sources)
	}
	if count*t.width > t.rows.Len {
		return table{}, fmt.Errorf("the model has no room for the rows that it looks up in %s", described.Name)
	}
	t.sorter = newSorter(count, described.Rows)
	return t, nil
}

// Find takes the words of each field of a batch, whose ids have been checked.
func (t *Tables) Find(program plan.Program, batch [][]float32) error {
	if len(t.tables) == 0 {
		return nil
	}
	t.ids = t.ids[:0]
	for i, field := range t.fields {
		if field.Holds == graph.Int32 {
			t.ids = append(t.ids, floats.Ints(batch[i])...)
		}
	}
	for i := range t.tables {
		if err := t.tables[i].find(program, t.ids); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) find(program plan.Program, fields []int32) error {
	ids := t.sorter.ids
	for _, lookup := range t.lookups {
		for i, source := range lookup.sources {
			ids[i] = fields[source]
		}
		ids = ids[len(lookup.sources):]
	}
	t.sorter.sort()
	places := t.sorter.places
	for _, lookup := range t.lookups {
		if err := plan.Write(program, lookup.places, floats.Words(places[:lookup.places.Len])); err != nil {
			return err
		}
		places = places[lookup.places.Len:]
	}
	return nil
}

// Wanted returns the ids that Find found, with room for their values. Fill that in, and then call Upload.
func (t *Tables) Wanted(program plan.Program) ([]sparse.Rows, error) {
	return t.rowsIn(func(i int) plan.Buffer { return t.tables[i].rows }, program.Host)
}

// Upload sends the device the rows.
func (t *Tables) Upload(program plan.Program) error {
	for _, table := range t.tables {
		if table.rows.Len == 0 {
			continue
		}
		if err := program.Upload(table.rows); err != nil {
			return err
		}
	}
	return nil
}

// Gradients returns the gradients by those rows, given where the device has put each table's.
// A table whose buffer is absent gets no rows.
func (t *Tables) Gradients(buffers []plan.Buffer, download func(plan.Buffer) ([]float32, error)) ([]sparse.Rows, error) {
	return t.rowsIn(func(i int) plan.Buffer { return buffers[i] }, download)
}

// rowsIn pairs each table's ids with the host's memory for a buffer.
func (t *Tables) rowsIn(bufferOf func(table int) plan.Buffer, host func(plan.Buffer) ([]float32, error)) ([]sparse.Rows, error) {
	for i := range t.tables {
		t.rows[i] = sparse.Rows{}
		buffer := bufferOf(i)
		if buffer.Len == 0 {
			continue
		}
		values, err := host(buffer)
		if err != nil {
			return nil, err
		}
		ids := t.tables[i].sorter.distinct
		t.rows[i] = sparse.Rows{IDs: ids, Values: values[:len(ids)*t.tables[i].width]}
	}
	return t.rows, nil
}
