package graph

import (
	"cmp"
	"errors"
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

const (
	// Take looks ids of any shape up in table[rows width]. The result has the shape of
	// the ids, followed by the width. If it has a Name, it looks them up in that Table,
	// which has End rows.
	Take Kind = "take"
	// TakeGrad takes (gradient, ids), and gives the gradient by the table, of shape Dims.
	TakeGrad Kind = "take_grad"
)

func init() {
	define(Row{
		Kind:       Take,
		Inputs:     2,
		Attributes: []string{"name", "end"},
		Shape:      takeShape,
		IndexLimit: func(n *Node) int { return cmp.Or(n.End, n.In[0].Shape[0]) },
		Gradient: func(b *Builder, n, g *Node) []*Node {
			table, ids := n.In[0], n.In[1]
			return []*Node{b.Node(Op{Kind: TakeGrad, Name: n.Name, Dims: table.Shape}, g, ids), nil}
		},
		Export:    func(e Exporter, _ Op, in []string) string { return e.Op("Gather", in) },
		AxisAfter: takeAxis,
		Kernel: func(c Call) []plan.Op {
			table, ids := c.In[0], c.In[1]
			return []plan.Op{plan.Take{
				Out: c.Out, Table: c.Input(0), IDs: c.Input(1),
				Count: ids.Len(), Rows: table.Shape[0], Width: table.Shape[1],
			}}
		},
		Examples: []Example{{Op{Kind: Take}, [][]int{{5, 3}, {2, 4}}}},
	})
	define(Row{
		Kind:       TakeGrad,
		Inputs:     2,
		Attributes: []string{"name", "dims"},
		Shape:      takeGradShape,
		IndexLimit: func(n *Node) int { return n.Shape[0] },
		Backward:   true,
		Kernel: func(c Call) []plan.Op {
			return []plan.Op{plan.TakeGrad{
				Out: c.Out, Grad: c.Input(0), IDs: c.Input(1),
				Count: c.In[1].Len(), Rows: c.Shape[0], Width: c.Shape[1],
			}}
		},
	})
}

func takeShape(op Op, in [][]int) ([]int, error) {
	table, ids := in[0], in[1]
	if op.End != 0 && op.Name == "" {
		return nil, errors.New("only a lookup in a named table can give the number of rows")
	}
	if len(table) != 2 {
		return nil, errors.New("the table must be a matrix")
	}
	return slices.Concat(ids, table[1:]), nil
}

func takeGradShape(op Op, in [][]int) ([]int, error) {
	result, err := takeShape(op, [][]int{op.Dims, in[1]})
	if err != nil {
		return nil, err
	}
	return op.Dims, checkGradient(in[0], result)
}

func takeAxis(n *Node, input, axis int) (int, bool) {
	if input == 1 {
		return axis, true
	}
	// An id may choose any row of the table.
	return len(n.Shape) - 1, axis == 1
}
