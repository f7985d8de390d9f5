package executor

import (
	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/training/sparse"
)

// This file is for a model with large tables. The device never holds one, so before each
// batch the training loop gives it the rows that the batch uses, and afterwards takes their gradients.

// reserveRowGradients returns the gradient by each table's rows, and the memory for each.
// It leaves out the frozen tables.
func (e *Executor) reserveRowGradients(unit *compile.Unit) (roots []*graph.Node, into []plan.Buffer) {
	e.memory.rowGradients = make([]plan.Buffer, len(e.Model.Tables))
	for i, table := range e.Model.Tables {
		if table.Frozen {
			continue
		}
		e.memory.rowGradients[i] = unit.Reserve(table.Gradient.Len())
		roots = append(roots, table.Gradient)
		into = append(into, e.memory.rowGradients[i])
	}
	return roots, into
}

// WantedRows reads a batch, and returns the ids that it uses of each table, with room for
// their values. Fill that in, and then call SetRows and Run.
func (e *Executor) WantedRows(batch int64) ([]sparse.Rows, error) {
	if err := e.supply(batch); err != nil {
		return nil, err
	}
	return e.tables.Wanted(e.program)
}

// SetRows sends the device the rows that it wanted.
func (e *Executor) SetRows() error { return e.tables.Upload(e.program) }

// RowGradients returns the last batch's gradient by each table's rows. It is valid until
// another batch is read.
func (e *Executor) RowGradients() ([]sparse.Rows, error) {
	return e.tables.Gradients(e.memory.rowGradients, e.download)
}
