package graph

import (
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

// A Builder makes nodes and keeps the first error, so that its callers need not check
// each node. After an error its nodes are stand-ins that mean nothing.
type Builder struct{ Err error }

// Node is New.
func (b *Builder) Node(op Op, in ...*Node) *Node {
	if b.Err == nil {
		n, err := New(op, in...)
		if err == nil {
			return n
		}
		b.Err = err
	}
	return &Node{Op: Op{Kind: Const, Values: []float32{0}}}
}

// Scalar returns a constant.
func (b *Builder) Scalar(value float32) *Node {
	return b.Node(Op{Kind: Const, Values: []float32{value}})
}

// Map applies an element-wise function.
func (b *Builder) Map(f plan.Func, in ...*Node) *Node {
	return b.Node(Op{Kind: Map, Func: f}, in...)
}

// Reduce folds x along an axis, which is dropped.
func (b *Builder) Reduce(f plan.Func, x *Node, axis int) *Node {
	return b.Node(Op{Kind: Reduce, Func: f, Axis: axis}, x)
}

// Broadcast repeats x along its axes of size 1.
func (b *Builder) Broadcast(x *Node, shape ...int) *Node {
	return b.Node(Op{Kind: Broadcast, Dims: shape}, x)
}

// Slice returns the part of x from start up to end along an axis.
func (b *Builder) Slice(x *Node, axis, start, end int) *Node {
	return b.Node(Op{Kind: Slice, Axis: axis, Start: start, End: end}, x)
}

// RowOf returns one row of a matrix, as a vector.
func (b *Builder) RowOf(matrix *Node, i int) *Node {
	row := b.Slice(matrix, 0, i, i+1)
	return b.Reshape(row, row.Len())
}

// Reshape gives x the shape. It adds a node only if it must.
func (b *Builder) Reshape(x *Node, shape ...int) *Node {
	if slices.Equal(x.Shape, shape) {
		return x
	}
	x = x.Storage()
	if slices.Equal(x.Shape, shape) {
		return x
	}
	return b.Node(Op{Kind: Reshape, Dims: slices.Clone(shape)}, x)
}

// SumTo undoes the broadcasting of a shape to that of x, by summing.
func (b *Builder) SumTo(x *Node, shape []int) *Node {
	from := x.Shape
	for axis, size := range slices.Backward(Padded(shape, len(from))) {
		if b.Err == nil && size != from[axis] {
			x = b.Reduce(plan.Add, x, axis)
		}
	}
	return b.Reshape(x, shape...)
}
