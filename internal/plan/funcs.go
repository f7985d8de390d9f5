package plan

import (
	"maps"
	"math"
	"slices"
)

// A Func is an element-wise function. Its name is stored in weights files and
// is part of a CUDA kernel's name.
type Func string

// The functions that the compiler and devices treat specially. The table below
// has all of them.
const (
	Copy    Func = "copy"
	Exp     Func = "exp"
	Tanh    Func = "tanh"
	Sigmoid Func = "sigmoid"
	ReLU    Func = "relu"
	GELU    Func = "gelu"

	Add Func = "add"
	Sub Func = "sub"
	Mul Func = "mul"
	Div Func = "div"
	Max Func = "max"

	// A gradient takes the upstream gradient and the function's output, or for
	// GELU its input.
	ReLUGrad    Func = "relu_grad"
	TanhGrad    Func = "tanh_grad"
	SigmoidGrad Func = "sigmoid_grad"
	GELUGrad    Func = "gelu_grad"
)

var unary = map[Func]func(a float64) float64{
	Copy:    func(a float64) float64 { return a },
	Exp:     math.Exp,
	Tanh:    math.Tanh,
	Sigmoid: func(a float64) float64 { return 1 / (1 + math.Exp(-a)) },
	ReLU:    func(a float64) float64 { return max(a, 0) },
	GELU:    func(a float64) float64 { return a * normalCDF(a) },
}

var binary = map[Func]func(a, b float64) float64{
	Add:         func(a, b float64) float64 { return a + b },
	Sub:         func(a, b float64) float64 { return a - b },
	Mul:         func(a, b float64) float64 { return a * b },
	Div:         func(a, b float64) float64 { return a / b },
	Max:         func(a, b float64) float64 { return max(a, b) },
	ReLUGrad:    func(g, y float64) float64 { return when(y > 0, g) },
	TanhGrad:    func(g, y float64) float64 { return g * (1 - y*y) },
	SigmoidGrad: func(g, y float64) float64 { return g * y * (1 - y) },
	GELUGrad: func(g, x float64) float64 {
		return g * (normalCDF(x) + x*math.Exp(-x*x/2)/math.Sqrt(2*math.Pi))
	},
}

func normalCDF(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }

func when(condition bool, value float64) float64 {
	if condition {
		return value
	}
	return 0
}

// Funcs lists every function.
func Funcs() []Func {
	return append(slices.Sorted(maps.Keys(unary)), slices.Sorted(maps.Keys(binary))...)
}

// Arity is 1 or 2, or 0 for an unknown function.
func (f Func) Arity() int {
	switch {
	case unary[f] != nil:
		return 1
	case binary[f] != nil:
		return 2
	}
	return 0
}

// Exact returns the function's definition. A unary one ignores b.
func (f Func) Exact() func(a, b float64) float64 {
	if g := unary[f]; g != nil {
		return func(a, _ float64) float64 { return g(a) }
	}
	return binary[f]
}

// IsEpilogue reports whether MatMul can apply f to its result.
func (f Func) IsEpilogue() bool { return f == ReLU || f == Tanh || f == Sigmoid }

// IsGate reports whether MatMul can apply f to its result and a second tensor.
func (f Func) IsGate() bool { return f == ReLUGrad || f == TanhGrad || f == SigmoidGrad }
