package compile

import (
	"fmt"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
)

// An IndexLimit says what an id or a label may be.
type IndexLimit struct {
	// The value must be at least 0 and less than Below. Zero says that the model does not use the value.
	Below int32
	// IsLabel says that the value may also be plan.IgnoredLabel.
	IsLabel bool
}

func (l IndexLimit) allows(value int32) bool {
	return l.Below == 0 || value >= 0 && value < l.Below || l.IsLabel && value == plan.IgnoredLabel
}

// and returns the limit of a value that has two uses.
func (l IndexLimit) and(other IndexLimit) IndexLimit {
	if l.Below == 0 {
		return other
	}
	return IndexLimit{Below: min(l.Below, other.Below), IsLabel: l.IsLabel && other.IsLabel}
}

// IndexLimits has a limit for each value in a batch of an int32 field.
type IndexLimits []IndexLimit

// Check returns the position of the first value that is out of range, or -1.
func (l IndexLimits) Check(words []float32) int {
	values := floats.Ints(words)
	for i, limit := range l {
		if !limit.allows(values[i]) {
			return i
		}
	}
	return -1
}

// LimitsOf finds the limits for an Input or the Target. They are nil if it is float32.
//
// Each column of a field may go to a table of its own. Ops can only move integers, so
// the way to follow them is to run those ops on the values' positions.
func LimitsOf(field graph.Op, roots ...*graph.Node) (IndexLimits, error) {
	if field.Holds != graph.Int32 {
		return nil, nil
	}
	limits := make(IndexLimits, graph.Size(field.Dims))
	positions := func(leaf *graph.Node, values []int32) {
		if leaf.Kind == field.Kind && leaf.Name == field.Name {
			for i := range values {
				values[i] = int32(i + 1) // Zero stands for a value from elsewhere.
			}
		}
	}
	err := forEachIndex(roots, positions, func(position int32, limit IndexLimit) {
		if position > 0 {
			limits[position-1] = limits[position-1].and(limit)
		}
	})
	return limits, err
}

// CheckConstantIndexes refuses a constant index that is out of range.
func CheckConstantIndexes(roots ...*graph.Node) error {
	var outOfRange error
	constants := func(leaf *graph.Node, values []int32) { copy(values, floats.Ints(leaf.Values)) }
	err := forEachIndex(roots, constants, func(index int32, limit IndexLimit) {
		if !limit.allows(index) {
			outOfRange = fmt.Errorf("a constant has the index %d, but it must be from 0 to %d", index, limit.Below-1)
		}
	})
	if err != nil {
		return err
	}
	return outOfRange
}

// forEachIndex visits every index that an op of the graph looks up, with its limit.
// fill gives the values of the leaves that the indexes come from. They start as zeros.
func forEachIndex(roots []*graph.Node, fill func(leaf *graph.Node, values []int32), visit func(int32, IndexLimit)) error {
	filled := func(leaf *graph.Node) *graph.Node {
		op := graph.Op{Kind: graph.Const, Dims: leaf.Shape, Holds: graph.Int32, Values: make([]float32, leaf.Len())}
		fill(leaf, floats.Ints(op.Values))
		return &graph.Node{Op: op, Shape: leaf.Shape, Type: graph.Int32}
	}
	for _, n := range graph.Sorted(roots...) {
		limitOf := n.Kind.Row().IndexLimit
		if limitOf == nil {
			continue
		}
		indexes, err := Evaluate(graph.Substitute(n.In[1], filled))
		if err != nil {
			return err
		}
		limit := IndexLimit{Below: int32(limitOf(n)), IsLabel: n.Kind.First() == graph.LabelCrossEntropy}
		for _, index := range floats.Ints(indexes) {
			visit(index, limit)
		}
	}
	return nil
}
