package graph

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// A Step is a node in a list of nodes. Its inputs are the indexes of earlier steps.
type Step struct {
	Op
	In []int
}

// A Model is an evaluation graph with the list of its variables, as weights files hold it.
type Model struct {
	Weights Layout
	Tables  []Table
	// Steps ends with the output. If Batch is zero, a size of -n in Dims stands for
	// n times the batch size. Otherwise only that batch size works.
	Steps []Step
	Batch int
}

// A Forward is a Model at one batch size.
type Forward struct {
	Inputs []*Node
	Output *Node
}

// Flatten lists the steps that compute root. Dropout is kept only for training.
func Flatten(root *Node, training bool) []Step {
	var steps []Step
	index := map[*Node]int{}
	for _, n := range Sorted(root) {
		if n.Kind == Dropout && !training {
			index[n] = index[n.In[0]]
			continue
		}
		step := Step{Op: n.Op}
		for _, in := range n.In {
			step.In = append(step.In, index[in])
		}
		index[n] = len(steps)
		steps = append(steps, step)
	}
	return steps
}

// Generalize takes the steps of one model at two batch sizes. If they differ only by sizes
// that are multiples of the batch size, it returns steps that suit any batch size.
func Generalize(a []Step, batchA int, b []Step, batchB int) ([]Step, bool) {
	general := slices.Clone(a)
	for i := range min(len(a), len(b)) {
		general[i].Dims = slices.Clone(a[i].Dims)
		for d := range min(len(a[i].Dims), len(b[i].Dims)) {
			if a[i].Dims[d] != b[i].Dims[d] {
				general[i].Dims[d] = -a[i].Dims[d] / batchA
			}
		}
	}
	givesA := reflect.DeepEqual(sized(general, batchA), a)
	givesB := reflect.DeepEqual(sized(general, batchB), b)
	return general, givesA && givesB
}

// sized returns a copy of the steps with their sizes for one batch size.
func sized(steps []Step, batch int) []Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Dims = slices.Clone(steps[i].Dims)
		for d, size := range steps[i].Dims {
			if size < 0 {
				steps[i].Dims[d] = -size * batch
			}
		}
	}
	return steps
}

// Build checks the model and returns its graph at a batch size.
func (m *Model) Build(batch int) (Forward, error) {
	variables, err := m.Weights.shapes()
	if err != nil {
		return Forward{}, err
	}
	if err := m.checkTables(variables); err != nil {
		return Forward{}, err
	}
	var forward Forward
	var nodes []*Node
	for i, step := range sized(m.Steps, batch) {
		var in []*Node
		for _, j := range step.In {
			if j < 0 || j >= i {
				return Forward{}, fmt.Errorf("step %d uses step %d", i, j)
			}
			in = append(in, nodes[j])
		}
		n, err := New(step.Op, in...)
		if err != nil {
			return Forward{}, err
		}
		if err := forward.add(n, variables); err != nil {
			return Forward{}, err
		}
		if err := m.checkTableUse(n); err != nil {
			return Forward{}, err
		}
		nodes = append(nodes, n)
	}
	return forward, forward.checkEnds(batch)
}

// shapes checks a layout, and returns the shape of each weight by its name.
func (l Layout) shapes() (map[string][]int, error) {
	shapes := map[string][]int{}
	for _, w := range l {
		_, twice := shapes[w.Name]
		badShape := CheckShape(w.Shape) != nil || w.Transposed && len(w.Shape) != 2
		if twice || badShape {
			return nil, fmt.Errorf("weight %q has shape %v, or is listed twice", w.Name, w.Shape)
		}
		shapes[w.Name] = w.Shape
	}
	return shapes, nil
}

// add takes the next node, unless an evaluation graph cannot have it.
func (f *Forward) add(n *Node, variables map[string][]int) error {
	switch {
	case n.Kind == Param:
		shape, listed := variables[n.Name]
		if !listed || !slices.Equal(shape, n.Dims) {
			return fmt.Errorf("weight %q of shape %v is not listed", n.Name, n.Dims)
		}
	case n.Kind == Target:
		return errors.New("the output depends on the targets")
	case n.Kind == Input:
		sameName := func(other *Node) bool { return other.InputName() == n.InputName() }
		if slices.ContainsFunc(f.Inputs, sameName) {
			return fmt.Errorf("there are two inputs called %q", n.InputName())
		}
		f.Inputs = append(f.Inputs, n)
	case n.Kind == Dropout || n.Backward():
		return fmt.Errorf("a forward pass cannot have the op %s", n.Op)
	}
	f.Output = n
	return nil
}

func (f *Forward) checkEnds(batch int) error {
	if len(f.Inputs) == 0 {
		return errors.New("the output does not depend on the input")
	}
	if f.Output.Type != Float32 {
		return fmt.Errorf("the output must be float32, not %v", f.Output.Type)
	}
	batched := func(n *Node) bool { return len(n.Shape) > 0 && n.Shape[0] == batch }
	for _, input := range f.Inputs {
		if !batched(input) || !batched(f.Output) {
			const format = "the input %v and the output %v must both start with the batch size, %d"
			return fmt.Errorf(format, input.Shape, f.Output.Shape, batch)
		}
	}
	return nil
}

// Fields describes one example of each input.
func (f Forward) Fields() []Field {
	var fields []Field
	for _, input := range f.Inputs {
		fields = append(fields, Field{Name: input.InputName(), Type: input.Type, Shape: input.Shape[1:]})
	}
	return fields
}
