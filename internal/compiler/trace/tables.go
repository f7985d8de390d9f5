package trace

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
)

// A Table is a variable that is not part of the flat vector. graph.Table describes it.
type Table struct {
	graph.Table
	// Frozen says that the rows keep their starting values. Otherwise Group is the number
	// of the table's optimizer group, and Gradient is that by Rows.
	Frozen   bool
	Group    int
	Gradient *graph.Node
	// Rows stands for the rows that one batch uses.
	Rows *graph.Node

	made int64
}

// An ownTable is a table that a layer made.
type ownTable struct {
	graph.Table
	// ids counts those that one batch looks up. A batch can need no more rows than that.
	ids int
}

// Table adds a table to the graph of x. The node that it returns is good only for Lookup.
func (b *Builder) Table(x *gorgonia.Node, table graph.Table) *gorgonia.Node {
	b.Fail(table.Check())
	if !b.Usable(x) {
		return nil
	}
	n := variable(x.Graph(), table.Name, graph.Float32, []int{1, table.Width})
	b.tables[n] = &ownTable{Table: table}
	return n
}

// Lookup adds the rows of a table that ids name.
func (b *Builder) Lookup(table, ids *gorgonia.Node) *gorgonia.Node {
	if !b.Usable(table, ids) {
		return nil
	}
	own := b.tables[table]
	own.ids += graph.Size(ids.Shape())
	return b.Apply(graph.Op{Kind: graph.Take, Name: own.Name, End: own.Rows}, table, ids)
}

// lookup lowers a node that Builder.Lookup made.
func (l *lowering) lookup(n *gorgonia.Node, op *ownOp) *graph.Node {
	in := inputsOf(n)
	ids := l.Reshape(l.lower(in[1]), op.In[1].Shape...)
	return l.Node(op.Op, l.tableOf(in[0]).Rows, ids)
}

// tableOf lowers a node that Builder.Table made.
func (l *lowering) tableOf(n *gorgonia.Node) *Table {
	t := l.table
	own := t.builder.tables[n]
	if i := slices.IndexFunc(t.tables, func(table *Table) bool { return table.made == n.ID() }); i >= 0 {
		return t.tables[i]
	}
	table := &Table{
		Table:  own.Table,
		Frozen: t.builder.frozen[n] || t.config.Frozen(own.Name) || len(t.builder.chosen) > 0,
		Group:  t.config.Group(own.Name),
		Rows:   l.Node(graph.Op{Kind: graph.TableRows, Name: own.Name, Dims: []int{own.ids, own.Width}}),
		made:   n.ID(),
	}
	table.Seed = t.config.Seed
	t.tables = append(t.tables, table)
	return table
}

// finishTables checks the tables. The first usedByLoss were met in the loss.
func (t *table) finishTables(usedByLoss int) ([]*Table, error) {
	values := 0
	for i, table := range t.tables {
		if i >= usedByLoss && !table.Frozen {
			return nil, fmt.Errorf("the output uses the table %q, but the loss does not", table.Name)
		}
		values += table.Rows.Len()
	}
	if values > graph.MaxBatchValues {
		const format = "a batch looks up %d values in tables, and the limit is %d: use a smaller batch"
		return nil, fmt.Errorf(format, values, graph.MaxBatchValues)
	}
	return t.tables, nil
}

// TableList describes every table.
func (t *Traced) TableList() []graph.Table {
	var tables []graph.Table
	for _, table := range t.Tables {
		tables = append(tables, table.Table)
	}
	return tables
}

func isTrainedTable(table *Table) bool { return !table.Frozen }
