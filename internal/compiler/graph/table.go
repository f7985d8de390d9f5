package graph

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

// A Row defines one kind of op. docs/architecture.md says how to add one.
type Row struct {
	Kind Kind
	// Inputs is the number of inputs that the op needs, and OptionalInputs how many
	// more it may have.
	Inputs, OptionalInputs int
	// Attributes lists the fields of Op that the op reads, by their names in storedOp.
	Attributes []string
	// Shape returns the shape of the result, or says what is wrong with the inputs.
	Shape func(op Op, in [][]int) ([]int, error)

	// Inputs and results are float32, with two exceptions. An op that Moves values
	// without looking at them takes inputs of either type. An op that has an IndexLimit
	// takes int32 indexes as its second input, which must be below that limit.
	Moves      bool
	IndexLimit func(n *Node) int

	// Backward marks an op that only a backward pass has. It needs none of the next three.
	Backward bool
	// Gradient returns the gradient of the loss by each input of n, given g, the
	// gradient by n itself. The gradient by an int32 input is nil.
	Gradient func(b *Builder, n, g *Node) []*Node
	// Export writes the op to an ONNX file, and returns the name of its result.
	Export func(e Exporter, op Op, in []string) string
	// AxisAfter returns the axis of n that an axis of one of its inputs becomes. It returns
	// false if n combines values along that axis, which a nil AxisAfter says of every axis.
	AxisAfter func(n *Node, input, axis int) (int, bool)

	// An op that computes has one of these two. Expand says the op in terms of other
	// ops, and Kernel returns what a device runs for it.
	Expand func(b *Builder, n *Node) *Node
	Kernel func(c Call) []plan.Op
	// Strided says that Kernel reads its inputs through Call.Axes.
	Strided bool
	// SecondKind is set if the kernel gives two results at once, as that of a loss also gives its
	// derivative. It is the kind of the node that stands for the second, which has the same inputs
	// and attributes, and the same Kernel.
	SecondKind Kind

	// Examples are the uses of the op that the tests run on each device, differentiate
	// and export. The examples of a Backward op are the gradients of other examples.
	Examples []Example
}

// anyNumber is the OptionalInputs of an op that has no limit.
const anyNumber = math.MaxInt32

// A Call is a node with the memory that the compiler has found for it.
type Call struct {
	*Node
	Inputs []plan.Buffer
	Out    plan.Buffer
	// Temp returns memory for that many values, which lasts until the node is computed.
	Temp func(n int) plan.Buffer

	// Axes say how a Strided op walks its inputs.
	Axes []plan.Axis
	// These are the element-wise steps that were fused onto a product, a convolution or a batch norm.
	// ActivationGrad takes the result and Activated, the output of a forward activation.
	Activation, ActivationGrad plan.Func
	// Shortcut is added before the Activation.
	Activated, Shortcut plan.Buffer
	// Second receives the result of the row's SecondKind. Either it or Out may be absent.
	Second plan.Buffer
}

// Input returns the memory of an input, or the absent buffer if there is no such input.
func (c Call) Input(i int) plan.Buffer {
	if i >= len(c.Inputs) {
		return plan.Buffer{}
	}
	return c.Inputs[i]
}

// orTemp returns the memory of a result. If that is absent, it returns a temporary of n values.
func (c Call) orTemp(result plan.Buffer, n int) plan.Buffer {
	if result.Len == 0 {
		return c.Temp(n)
	}
	return result
}

// An Exporter adds to an ONNX graph of opset 17. Each method returns the name of a value.
type Exporter interface {
	// Op applies one of ONNX's operators.
	Op(operator string, in []string, attributes ...Attribute) string
	// Constant adds a tensor, and Ints a list of int64 values.
	Constant(holds Type, shape []int, words ...float32) string
	Ints(values ...int) string
	// Shape computes a list of sizes, in which -n is n times the batch size.
	Shape(dims []int) string
	// Input and Variable return one of the model's own values.
	Input(name string) string
	Variable(name string) string
}

// An Attribute of an ONNX operator is a list of Ints or, if that is nil, one Int.
type Attribute struct {
	Name string
	Int  int
	Ints []int
}

var rows = map[Kind]*Row{}

func define(row Row) {
	if rows[row.Kind] != nil {
		panic("graph: two rows are called " + row.Kind)
	}
	rows[row.Kind] = &row
}

// definePair defines a row and its SecondKind, whose shape follows from that of the first input.
func definePair(first Row, secondShape func(firstInput []int) []int) {
	define(first)
	define(Row{
		Kind:       first.SecondKind,
		Inputs:     first.Inputs,
		Attributes: first.Attributes,
		Shape: func(op Op, in [][]int) ([]int, error) {
			if _, err := first.Shape(op, in); err != nil {
				return nil, err
			}
			return secondShape(in[0]), nil
		},
		IndexLimit: first.IndexLimit,
		Backward:   true,
		Kernel:     first.Kernel,
	})
}

// Kinds lists every kind of op, in order of name.
func Kinds() []Kind { return slices.Sorted(maps.Keys(rows)) }

// Row returns the kind's row, or nil if it is unknown. Every Node's kind has one.
func (k Kind) Row() *Row { return rows[k] }

// First returns the kind of which k is the SecondKind, or else k itself.
func (k Kind) First() Kind {
	for _, row := range rows {
		if row.SecondKind == k {
			return row.Kind
		}
	}
	return k
}

// infer checks a new node against its row, and gives it its type and shape.
func (n *Node) infer() error {
	row := n.Kind.Row()
	if row == nil {
		return errors.New("this version has no such op")
	}
	if err := n.checkAttributes(row.Attributes); err != nil {
		return err
	}
	if len(n.In) < row.Inputs || len(n.In)-row.Inputs > row.OptionalInputs {
		return errors.New("wrong number of inputs")
	}
	if CheckShape(n.Dims) != nil {
		n.Shape = n.Dims // New reports this.
		return nil
	}
	n.Type = n.Holds
	if row.Moves {
		n.Type = n.In[0].Type
	}
	for i, in := range n.In {
		want := n.Type
		if row.IndexLimit != nil && i == 1 {
			want = Int32
		}
		if in.Type != want {
			return fmt.Errorf("its input %d must be %v, not %v", i+1, want, in.Type)
		}
	}
	shape, err := row.Shape(n.Op, shapesOf(n.In))
	n.Shape = slices.Clone(shape)
	return err
}

// Differentiable reports whether a gradient passes from n to one of its inputs. None
// passes to integers, or through a function such as a comparison, whose slope is zero.
func (n *Node) Differentiable(input int) bool {
	if n.Kind == Map && n.Func.Row().GradA == "" {
		return false
	}
	return n.In[input].Type == Float32
}

// Backward reports whether only a backward pass has the op.
func (op Op) Backward() bool {
	if op.Kind == Map {
		return op.Func.Row().ONNX == ""
	}
	return op.Kind.Row().Backward
}
