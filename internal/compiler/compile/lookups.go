package compile

import (
	"fmt"
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
)

// A Lookup is one use of a graph.Table. The host computes its ids, and writes the place of
// each among the batch's rows.
type Lookup struct {
	Table  string
	Places plan.Buffer

	ids    *graph.Node
	places *graph.Node // This input stands for Places.
}

// Lookups lists those of every graph that the unit has compiled.
func (u *Unit) Lookups() []Lookup { return u.lookups }

// TableRows returns the memory for a batch's rows of a table. It is absent if no graph that
// the unit has compiled uses the table.
func (u *Unit) TableRows(table string) plan.Buffer { return u.inputs[rowsInput(table)] }

// The inputs that the host makes have names that are not UTF-8, which no field's can be.
func rowsInput(table string) string { return "\xffrows of " + table }
func placesInput(lookup int) string { return fmt.Sprint("\xffplaces ", lookup) }

// asDeviceSees returns a node with inputs from the host in place of a table and its ids.
// The inputs of n have been treated in the same way.
func (u *Unit) asDeviceSees(original, n *graph.Node) *graph.Node {
	switch {
	case n.Kind == graph.TableRows:
		n.Op = graph.Op{Kind: graph.Input, Name: rowsInput(n.Name), Dims: n.Dims}
	case n.IsLookup():
		n.In[1] = u.placesFor(n.Name, original.In[1])
	}
	return n
}

// placesFor gives a lookup and its gradient the same input.
func (u *Unit) placesFor(table string, ids *graph.Node) *graph.Node {
	known := slices.IndexFunc(u.lookups, func(l Lookup) bool { return l.Table == table && l.ids == ids })
	if known >= 0 {
		return u.lookups[known].places
	}
	places := graph.Placeholder(graph.Int32, ids.Shape)
	places.Name = placesInput(len(u.lookups))
	u.lookups = append(u.lookups, Lookup{Table: table, Places: u.Field(places.Op), ids: ids, places: places})
	return places
}

// Sources says where each of the lookup's ids comes from. That is a position in the int32
// fields of a batch, laid end to end. Ops can only move integers, so the way to follow them
// is to run those ops on the positions.
func (l Lookup) Sources(fields []graph.Op) ([]int32, error) {
	var unknown error
	positions := func(leaf *graph.Node) *graph.Node {
		op := graph.Op{Kind: graph.Const, Dims: leaf.Shape, Holds: graph.Int32, Values: make([]float32, leaf.Len())}
		start, found := startOf(leaf.Op, fields)
		if !found {
			unknown = fmt.Errorf("the ids of the table %s must come from the data, and cannot be constants", l.Table)
		}
		for i := range op.Values {
			floats.Ints(op.Values)[i] = int32(start + i)
		}
		return &graph.Node{Op: op, Shape: leaf.Shape, Type: graph.Int32}
	}
	sources, err := Evaluate(graph.Substitute(l.ids, positions))
	if err != nil {
		return nil, err
	}
	return slices.Clone(floats.Ints(sources)), unknown
}

// startOf returns the position at which a leaf starts among the int32 fields.
func startOf(leaf graph.Op, fields []graph.Op) (start int, found bool) {
	for _, field := range fields {
		if field.Kind == leaf.Kind && field.Name == leaf.Name {
			return start, true
		}
		if field.Holds == graph.Int32 {
			start += graph.Size(field.Dims)
		}
	}
	return 0, false
}
