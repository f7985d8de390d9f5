package plan

import (
	"math"

	"github.com/trainer/trainer/internal/support/floats"
)

// A Rule is the form of an update. The CUDA kernel has the same numbers.
type Rule int

const (
	Descent Rule = iota
	Momentum
	Adam
	Adagrad
	RMSprop
	// Rules is the number of rules.
	Rules
)

var rules = [Rules]struct {
	name    string
	moments []string
}{
	Descent:  {"descent", nil},
	Momentum: {"momentum", []string{"momentum_buffer"}},
	Adam:     {"adam", []string{"exp_avg", "exp_avg_sq"}},
	Adagrad:  {"adagrad", []string{"sum"}},
	RMSprop:  {"rmsprop", []string{"square_avg"}},
}

func (r Rule) String() string { return rules[r].name }

// Moments returns the number of values that the rule keeps beside each weight.
func (r Rule) Moments() int { return len(rules[r].moments) }

// MomentNames returns PyTorch's name for each of the rule's moments.
func (r Rule) MomentNames() []string { return rules[r].moments }

// Coefficients are the scalars of one update. Every device and the parameter
// servers evaluate these lines, rounding each operation to float32 and fusing
// none, so that all give the same bits. The first moment is m, and the second is v.
//
//	g = grad*Scale + L2*w
//	Descent:  d = g
//	Momentum: m = Beta1*m + g; d = m
//	Adam:     m = Beta1*m + OneMinusBeta1*g; v = Beta2*v + OneMinusBeta2*(g*g)
//	          d = m / (sqrt(v)*Unbias + Epsilon)
//	Adagrad:  m = m + g*g; d = g / (sqrt(m) + Epsilon)
//	RMSprop:  m = Beta2*m + OneMinusBeta2*(g*g); d = g / (sqrt(m) + Epsilon)
//	w = w*Keep - Rate*d
type Coefficients struct {
	Scale, L2, Keep, Rate float32
	Beta1, OneMinusBeta1  float32
	Beta2, OneMinusBeta2  float32
	Unbias, Epsilon       float32
}

// Update applies Args.Update to Weights and State, which holds the rule's moments
// one after another. It sets the one value of Overflow to 1 if a result is not
// finite, and otherwise leaves it alone.
//
// Loss and LossCheck are one value each, or both absent. Update multiplies LossCheck by
// Loss, so a LossCheck that starts as zero is NaN from the first loss that is not finite.
type Update struct {
	Weights, Grad, State, Overflow Buffer
	Loss, LossCheck                Buffer
	Rule                           Rule
}

func (o Update) Operands() []Operand {
	n := o.Weights.Len
	return []Operand{
		writes(o.Weights, n),
		reads(o.Grad, n),
		writes(o.State, n*o.Rule.Moments()),
		writes(o.Overflow, 1),
		optional(reads(o.Loss, 1)),
		writes(o.LossCheck, o.Loss.Len),
	}
}

// Reference works in float32, because the rounding is part of an update's definition. Each
// conversion to float32 keeps the compiler from fusing a multiplication with an addition.
func (o Update) Reference(arena []float32, args *Args) {
	if o.Loss.Len > 0 {
		o.LossCheck.In(arena)[0] *= o.Loss.In(arena)[0]
	}
	c := &args.Update
	w, state := o.Weights.In(arena), o.State.In(arena)
	for i, grad := range o.Grad.In(arena) {
		g := float32(grad*c.Scale) + float32(c.L2*w[i])
		var d, squares float32
		switch o.Rule {
		case Descent:
			d = g
		case Momentum:
			state[i] = float32(c.Beta1*state[i]) + g
			d = state[i]
		case Adam:
			state[i] = float32(c.Beta1*state[i]) + float32(c.OneMinusBeta1*g)
			squares = float32(c.Beta2*state[len(w)+i]) + float32(c.OneMinusBeta2*float32(g*g))
			state[len(w)+i] = squares
			d = state[i] / (float32(sqrt32(squares)*c.Unbias) + c.Epsilon)
		case Adagrad:
			squares = state[i] + float32(g*g)
			state[i] = squares
			d = g / (sqrt32(squares) + c.Epsilon)
		case RMSprop:
			squares = float32(c.Beta2*state[i]) + float32(c.OneMinusBeta2*float32(g*g))
			state[i] = squares
			d = g / (sqrt32(squares) + c.Epsilon)
		}
		w[i] = float32(w[i]*c.Keep) - float32(c.Rate*d)
		if !floats.Finite(w[i], squares) {
			o.Overflow.In(arena)[0] = 1
		}
	}
}

func sqrt32(x float32) float32 { return float32(math.Sqrt(float64(x))) }
