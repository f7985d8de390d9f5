package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

// Infer returns the shape of op's result. It checks everything that a kernel
// relies on, because graphs also come from files.
func (op Op) Infer(in ...[]int) ([]int, error) {
	shape, err := op.infer(in)
	if err != nil {
		return nil, fmt.Errorf("%s of shapes %v: %w", op, in, err)
	}
	return slices.Clone(shape), CheckShape(shape)
}

func (op Op) String() string {
	if op.Kind == Map {
		return string(op.Func)
	}
	return string(op.Kind)
}

// arity gives the fewest and the most inputs of each kind.
var arity = map[Kind][2]int{
	Input: {0, 0}, Target: {0, 0}, Param: {0, 0}, Const: {0, 0},
	Reshape: {1, 1}, Broadcast: {1, 1}, Transpose: {1, 1}, Map: {1, 2}, Reduce: {1, 1}, MatMul: {2, 3},
	CrossEntropy: {2, 2}, CrossEntropyGrad: {2, 2},
}

func (op Op) infer(in [][]int) ([]int, error) {
	bounds, known := arity[op.Kind]
	if !known {
		return nil, errors.New("this version has no such op")
	}
	if len(in) < bounds[0] || len(in) > bounds[1] {
		return nil, errors.New("wrong number of inputs")
	}
	if CheckShape(op.Dims) != nil {
		return op.Dims, nil // for Infer to report
	}
	switch op.Kind {
	case Const:
		return op.Dims, expect(len(op.Values) == Size(op.Dims), "%d values do not fill shape %v", len(op.Values), op.Dims)
	case Reshape:
		return op.Dims, expect(Size(in[0]) == Size(op.Dims), "shape %v has another size", op.Dims)
	case Broadcast:
		both, err := broadcast(in[0], op.Dims)
		return op.Dims, expect(err == nil && slices.Equal(both, op.Dims), "cannot be repeated to %v", op.Dims)
	case Transpose:
		return permuted(in[0], op.Order)
	case Map:
		if op.Func.Arity() != len(in) {
			return nil, errors.New("this version has no such function")
		}
		return broadcast(in[0], in[len(in)-1])
	case Reduce:
		if op.Axis < 0 || op.Axis >= len(in[0]) || op.Func != plan.Add && op.Func != plan.Max {
			return nil, fmt.Errorf("cannot %s along axis %d", op.Func, op.Axis)
		}
		return slices.Concat(in[0][:op.Axis], in[0][op.Axis+1:]), nil
	case MatMul:
		return op.product(in)
	case CrossEntropy, CrossEntropyGrad:
		err := expect(len(in[0]) == 2 && slices.Equal(in[0], in[1]), "logits and targets must both be [batch classes]")
		if op.Kind == CrossEntropy {
			return nil, err
		}
		return in[0], err
	}
	return op.Dims, nil
}

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Padded returns shape with leading ones, up to the rank.
func Padded(shape []int, rank int) []int {
	return slices.Concat(slices.Repeat([]int{1}, max(0, rank-len(shape))), shape)
}

func broadcast(a, b []int) ([]int, error) {
	a, b = Padded(a, len(b)), Padded(b, len(a))
	for i := range a {
		if a[i] != b[i] && a[i] != 1 && b[i] != 1 {
			return nil, errors.New("sizes must be equal, or 1")
		}
		a[i] = max(a[i], b[i])
	}
	return a, nil
}

func permuted(shape, order []int) ([]int, error) {
	out := make([]int, 0, len(shape))
	for i, axis := range order {
		if axis >= 0 && axis < len(shape) && slices.Index(order, axis) == i {
			out = append(out, shape[axis])
		}
	}
	return out, expect(len(out) == len(shape) && len(order) == len(shape), "%v is not an order of its axes", order)
}

func (op Op) product(in [][]int) ([]int, error) {
	if len(in[0]) != 2 || len(in[1]) != 2 {
		return nil, errors.New("both must be matrices")
	}
	m, k, depth, n := in[0][0], in[0][1], in[1][0], in[1][1]
	if op.TransA {
		m, k = k, m
	}
	if op.TransB {
		depth, n = n, depth
	}
	if len(in) == 3 && !slices.Equal(in[2], []int{n}) {
		return nil, fmt.Errorf("the bias must be [%d]", n)
	}
	return []int{m, n}, expect(k == depth, "inner sizes %d and %d differ", k, depth)
}
