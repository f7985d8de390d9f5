// Package graph is the form that a model takes between Gorgonia and a plan: row-major
// tensors with checked shapes, and the ops that join them.
//
// Everything that is known about an op is one Row of a table. table.go defines a row,
// and the files named ops_*.go hold the rows. stored.go has the form in which files
// and the network carry a graph.
package graph

import (
	"fmt"

	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
)

// A Kind says what a node computes. Each kind has a Row.
type Kind string

// A Type is what a tensor's 4-byte words hold.
type Type int

const (
	Float32 Type = iota
	Int32
)

func (t Type) String() string {
	if t == Int32 {
		return "int32"
	}
	return "float32"
}

// An Op is a Kind with its attributes. The kind's Row says which of them it reads.
// A new attribute also needs a place in storedOp.
type Op struct {
	Kind           Kind
	Name           string
	Func           plan.Func
	Dims           []int
	Order          []int
	Axis           int
	Start, End     int
	TransA, TransB bool
	Clipped        bool
	Rate           float32
	Site           int
	Window         plan.Window
	Epsilon        float32
	Heads          int
	Causal         bool
	// Values are a constant's words, and Holds is their type or that of an input.
	Values []float32
	Holds  Type
}

// String is the name of the op's function, if it applies one to each element, or else its kind.
func (op Op) String() string {
	if op.Kind == Map {
		return string(op.Func)
	}
	return string(op.Kind)
}

// Key returns a text that is the same for two ops only if they are equal.
func (op Op) Key() string {
	type attributes Op // This type has no String method, so that every field is printed.
	words := floats.Bytes(op.Values)
	op.Values = nil
	return fmt.Sprintf("%q %v %s", op.Name, attributes(op), words)
}

// A Node is an op applied to other nodes. It never changes.
type Node struct {
	Op
	In    []*Node
	Shape []int // It is empty for a scalar.
	Type  Type
}

// New applies op, or says why the inputs do not suit it. It checks everything that a
// kernel relies on, because graphs also come from files and from the network.
func New(op Op, in ...*Node) (*Node, error) {
	n := &Node{Op: op, In: in}
	if err := n.infer(); err != nil {
		return nil, fmt.Errorf("%s of shapes %v: %w", op, shapesOf(in), err)
	}
	if err := CheckShape(n.Shape); err != nil {
		return nil, err
	}
	return n, nil
}

// Placeholder returns a node that stands for any tensor of that type and shape.
func Placeholder(holds Type, shape []int) *Node {
	return &Node{Op: Op{Kind: Input, Dims: shape, Holds: holds}, Shape: shape, Type: holds}
}

func shapesOf(nodes []*Node) [][]int {
	shapes := make([][]int, len(nodes))
	for i, n := range nodes {
		shapes[i] = n.Shape
	}
	return shapes
}

// Len is the number of values in the node.
func (n *Node) Len() int { return Size(n.Shape) }

// Is reports whether the node is that one constant.
func (n *Node) Is(value float32) bool {
	n = n.Storage()
	return n.Kind == Const && n.Len() == 1 && n.Values[0] == value
}

// Storage returns the node whose memory n shares.
func (n *Node) Storage() *Node {
	for n.Kind == Reshape {
		n = n.In[0]
	}
	return n
}

// Sorted lists what the roots need, each node after its inputs.
func Sorted(roots ...*Node) []*Node {
	var order []*Node
	seen := map[*Node]bool{}
	var visit func(n *Node)
	visit = func(n *Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, in := range n.In {
			visit(in)
		}
		order = append(order, n)
	}
	for _, root := range roots {
		visit(root)
	}
	return order
}

// Rebuild copies what the roots need, and returns the roots' copies. It passes each node and
// its copy to change, which may alter the copy or return another node of its type and shape.
func Rebuild(roots []*Node, change func(original, copied *Node) *Node) []*Node {
	copies := map[*Node]*Node{}
	copiesOf := func(nodes []*Node) []*Node {
		found := make([]*Node, len(nodes))
		for i, n := range nodes {
			found[i] = copies[n]
		}
		return found
	}
	for _, n := range Sorted(roots...) {
		copied := *n
		copied.In = copiesOf(n.In)
		copies[n] = change(n, &copied)
	}
	return copiesOf(roots)
}

// Substitute returns a copy of root in which each node without inputs is replaced by
// what leaf returns for it, which must have the same type and shape.
func Substitute(root *Node, leaf func(*Node) *Node) *Node {
	change := func(original, copied *Node) *Node {
		if len(original.In) == 0 {
			return leaf(original)
		}
		return copied
	}
	return Rebuild([]*Node{root}, change)[0]
}
