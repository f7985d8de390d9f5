package conformance

import (
	"fmt"
	"math"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(everyFunction, stridedMaps, integerCopies, specialMaps) }

// ifBinary returns b, or no buffer if f takes only one input.
func ifBinary(f plan.Func, b plan.Buffer) plan.Buffer {
	if f.Arity() == 1 {
		return plan.Buffer{}
	}
	return b
}

// everyFunction covers a new element-wise function as soon as plan lists it.
func everyFunction() []Case {
	var cases []Case
	for _, f := range plan.Funcs() {
		for _, n := range []int{1, 8, 29, 40_003} {
			build := func(a *Arena) plan.Op {
				return plan.Elementwise(f, a.Out(n), a.Uniform(n, -4, 4), ifBinary(f, a.Uniform(n, -2, 2)))
			}
			cases = append(cases, Case{Name: fmt.Sprint("map ", f, " ", n), Tolerance: 3e-6, Build: build})
		}
		extremes := func(a *Arena) plan.Op {
			x := a.Values(nan, 0, 1e-9, -1e-9, 20, -20, 88, -88, 200, -200, 1e9, -1e9, 0, 0.5, 1)
			y := a.Values(1, 0, 1, 2, -1, 1, 0.5, 0.5, 0, 1, -1, 2, 1, 0.5, nan)
			return plan.Elementwise(f, a.Out(x.Len), x, ifBinary(f, y))
		}
		cases = append(cases, Case{Name: fmt.Sprint("map ", f, " extremes"), Tolerance: 3e-6, Build: extremes})
	}
	return cases
}

func axis(size, strideA, strideB int) plan.Axis {
	return plan.Axis{Size: size, StrideA: strideA, StrideB: strideB}
}

func stridedMaps() []Case {
	return []Case{
		stridedMap("scalar first", plan.Sub, axis(21, 0, 1)),
		stridedMap("scalar second", plan.Sub, axis(21, 1, 0)),
		stridedMap("row", plan.Sub, axis(301, 131, 0), axis(131, 1, 1)),
		stridedMap("outer", plan.Sub, axis(7, 1, 0), axis(4099, 0, 1)),
		stridedMap("transpose", plan.Copy, axis(21, 1, 0), axis(37, 21, 0)),
		stridedMap("batched transpose", plan.Copy, axis(3, 37*21, 0), axis(21, 1, 0), axis(37, 21, 0)),
		stridedMap("rank 6", plan.Sub,
			axis(2, 1, 4), axis(3, 2, 0), axis(2, 6, 2), axis(3, 12, 0), axis(2, 36, 0), axis(2, 72, 1)),
	}
}

func stridedMap(name string, f plan.Func, axes ...plan.Axis) Case {
	build := func(a *Arena) plan.Op {
		o := plan.Map{Func: f, Axes: axes}
		operands := o.Operands()
		o.A = a.For(operands[1])
		o.B = ifBinary(f, a.For(operands[2]))
		o.Out = a.For(operands[0])
		return o
	}
	return Case{Name: "map " + name, Tolerance: 1e-6, Build: build}
}

func integerCopies() []Case {
	return []Case{
		integerCopy("in a row", axis(77, 1, 0)),
		integerCopy("transposed", axis(21, 1, 0), axis(37, 21, 0)),
		integerCopy("broadcast", axis(29, 1, 0), axis(13, 0, 0)),
	}
}

func integerCopy(name string, axes ...plan.Axis) Case {
	build := func(a *Arena) plan.Op {
		o := plan.Map{Func: plan.Copy, Axes: axes}
		operands := o.Operands()
		o.Out = a.IntOut(operands[0].Need)
		o.A = a.awkwardInts(operands[1].Need)
		return o
	}
	return Case{Name: "map copies integers " + name, Build: build}
}

// everyMagnitude applies f to numbers of both signs with each exponent that a float32 has.
func everyMagnitude(f plan.Func) Case {
	build := func(a *Arena) plan.Op {
		x := []float32{inf, -inf}
		for exponent := -126; exponent <= 127; exponent++ {
			scale := float32(math.Ldexp(1, exponent))
			x = append(x, scale*(1+a.rand.Float32()), -scale*(1+a.rand.Float32()))
		}
		return plan.Elementwise(f, a.Out(len(x)), a.Values(x...), plan.Buffer{})
	}
	return Case{Name: fmt.Sprint("map ", f, " of every magnitude"), Tolerance: 3e-7, Build: build}
}

func specialMaps() []Case {
	inPlace := func(a *Arena) plan.Op {
		x := a.In(77)
		return plan.Elementwise(plan.Add, x, x, a.In(77))
	}
	signedZeros := func(a *Arena) plan.Op {
		return plan.Elementwise(plan.Rectify, a.Out(4), a.Values(-1, negativeZero, 0, 1), plan.Buffer{})
	}
	return []Case{
		everyMagnitude(plan.Sin),
		everyMagnitude(plan.Cos),
		{Name: "map in place", Tolerance: 1e-6, Build: inPlace},
		{Name: "rectify signs its zeros", Build: signedZeros},
	}
}
