package graph

import (
	"fmt"
	"math"
	"slices"
)

// A Table is a large embedding, of which a device only ever holds the rows that one batch uses.
//
// In a graph, those rows are a TableRows, and each lookup is a Take that has the table's
// Name. The host finds the batch's distinct ids and fetches their rows. It gives such a Take
// the place of each id among them, and not the id itself.
type Table struct {
	Name  string `json:"name"`
	Rows  int    `json:"rows"`
	Width int    `json:"width"`
	// A row's starting values follow from the table's name and from these two.
	Sigma float32 `json:"sigma"`
	Seed  uint64  `json:"seed"`
}

// These limits are far above real use.
const (
	MaxTables     = 1024
	MaxTableRows  = math.MaxInt32
	MaxTableWidth = 1 << 16
	// MaxBatchValues bounds the values that one batch looks up in all of a model's tables.
	MaxBatchValues = 1 << 27
)

// TableRows is room for the rows of the table called Name that one batch uses. Dims has the
// number of ids that the batch looks up there, and the table's width.
const TableRows Kind = "table_rows"

func init() {
	define(Row{
		Kind:       TableRows,
		Attributes: []string{"name", "dims"},
		Shape:      givenShape,
		// An ONNX file holds the whole table, and looks the ids themselves up.
		Export: func(e Exporter, op Op, _ []string) string { return e.Variable(op.Name) },
	})
}

// Check refuses impossible values.
func (t Table) Check() error {
	switch {
	case t.Rows < 1 || t.Rows > MaxTableRows:
		return fmt.Errorf("the table %.80s must have 1 to %d rows, not %d", t.Name, MaxTableRows, t.Rows)
	case t.Width < 1 || t.Width > MaxTableWidth:
		return fmt.Errorf("the rows of the table %.80s must have 1 to %d values, not %d", t.Name, MaxTableWidth, t.Width)
	case !(t.Sigma >= 0 && t.Sigma <= maxSigma):
		return fmt.Errorf("the sigma of the table %.80s must be from 0 to %g, not %g", t.Name, maxSigma, t.Sigma)
	}
	return nil
}

const maxSigma = 1e6

// IsLookup reports whether the op is a Take from a Table, or the gradient of one.
func (op Op) IsLookup() bool { return (op.Kind == Take || op.Kind == TakeGrad) && op.Name != "" }

// checkTables refuses a list of tables that is impossible, or that shares a name with a weight.
func (m *Model) checkTables(weights map[string][]int) error {
	if len(m.Tables) > MaxTables {
		return fmt.Errorf("a model may have %d tables, not %d", MaxTables, len(m.Tables))
	}
	for i, table := range m.Tables {
		if err := table.Check(); err != nil {
			return err
		}
		if table.Name == "" || weights[table.Name] != nil || m.tableIndex(table.Name) != i {
			return fmt.Errorf("the table %.80q has no name of its own", table.Name)
		}
	}
	return nil
}

// tableIndex returns -1 if the model has no table of that name.
func (m *Model) tableIndex(name string) int {
	return slices.IndexFunc(m.Tables, func(table Table) bool { return table.Name == name })
}

// checkTableUse allows a table's rows to go only to lookups in that table.
func (m *Model) checkTableUse(n *Node) error {
	isRows := func(in *Node) bool { return in.Kind == TableRows }
	if !n.IsLookup() && !slices.ContainsFunc(n.In, isRows) {
		return nil
	}
	i := m.tableIndex(n.Name)
	if n.IsLookup() && i >= 0 {
		rows := n.In[0]
		table := m.Tables[i]
		if isRows(rows) && rows.Name == table.Name && rows.Shape[1] == table.Width && n.End == table.Rows {
			return nil
		}
	}
	return fmt.Errorf("the op %s does not match the model's tables", n.Op)
}
