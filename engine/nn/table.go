package nn

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/compiler/trace"
)

// Table is an Embedding that may be too large for one machine. Its rows are spread over the
// parameter servers and made when they are first trained. A step moves and updates only
// the rows that its batch uses, with PyTorch's sparse formulas.
//
// Rows start near zero, with a standard deviation of sigma. The ids must come from the
// data, and may be sliced, joined or reshaped on the way. docs/sharded-tables.md says which
// settings a job with a table can have.
func (n *Net) Table(rows, size int, sigma float64) Layer {
	b := n.builder()
	name := n.layerName()
	var table *gorgonia.Node
	return func(ids *gorgonia.Node) *gorgonia.Node {
		if !b.InJob("Table", ids) {
			return nil
		}
		if trace.TypeOf(ids) != graph.Int32 {
			b.Fail(fmt.Errorf("the table %s needs int32 ids, but got %v", name, ids.Dtype()))
			return nil
		}
		if table == nil {
			table = b.Table(ids, graph.Table{Name: name + ".weight", Rows: rows, Width: size, Sigma: float32(sigma)})
		}
		return b.Lookup(table, ids)
	}
}
