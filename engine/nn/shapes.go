package nn

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/compiler/trace"
)

// These take float32 or int32 nodes. Axis 0 is the batch.

// Flatten is a Layer that merges every dimension after the batch.
func (n *Net) Flatten(x *gorgonia.Node) *gorgonia.Node {
	b := n.builder()
	if !b.Usable(x) {
		return nil
	}
	shape := x.Shape()
	return b.Reshape(x, shape[0], graph.Size(shape[1:]))
}

// Concat joins nodes along an axis. Their other dimensions must be the same.
func (n *Net) Concat(axis int, parts ...*gorgonia.Node) *gorgonia.Node {
	return n.builder().Apply(graph.Op{Kind: graph.Concat, Axis: axis}, parts...)
}

// Slice returns the layer that keeps the places from start up to end along an axis. The
// axis stays, even if its size is then 1.
func (n *Net) Slice(axis, start, end int) Layer {
	return func(x *gorgonia.Node) *gorgonia.Node {
		return n.builder().Apply(graph.Op{Kind: graph.Slice, Axis: axis, Start: start, End: end}, x)
	}
}

// Pad returns the layer that adds that many zeros before and after the places along an axis.
// It takes only float32 nodes.
func (n *Net) Pad(axis, before, after int) Layer {
	b := n.builder()
	return func(x *gorgonia.Node) *gorgonia.Node {
		if !b.Usable(x) {
			return nil
		}
		shape := []int(x.Shape())
		if axis < 1 || axis >= len(shape) || before < 0 || after < 0 {
			b.Fail(fmt.Errorf("cannot pad axis %d of shape %v with %d and %d zeros", axis, shape, before, after))
			return nil
		}
		margin := func(size int) []*gorgonia.Node {
			if size == 0 {
				return nil
			}
			return []*gorgonia.Node{n.zeros(x, graph.Resized(shape, axis, size)...)}
		}
		return n.Concat(axis, slices.Concat(margin(before), []*gorgonia.Node{x}, margin(after))...)
	}
}

// zeros returns a constant in the graph of x.
func (n *Net) zeros(x *gorgonia.Node, shape ...int) *gorgonia.Node {
	zero := x.Graph().AddNode(trace.Constant(0))
	return n.builder().Apply(graph.Op{Kind: graph.Broadcast, Dims: shape}, zero)
}
