package conformance

import (
	"fmt"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(reductions) }

func reductions() []Case {
	var cases []Case
	for _, f := range []plan.Func{plan.Add, plan.Max} {
		cases = append(cases,
			reduction(f, 1, 1, 1),
			reduction(f, 1, 1003, 1),
			reduction(f, 301, 131, 1),
			reduction(f, 1, 131, 101),
			reduction(f, 3, 70, 1031),
			reduction(f, 5, 1, 3),
			reduction(f, 70, 3, 1),
			reduction(f, 1, 6, 600),
			// A GPU shares each of these folds among several blocks.
			reduction(f, 2, 16_391, 1),
			reduction(f, 2, 531, 35),
		)
	}
	keepsNaN := func(a *Arena) plan.Op {
		o := plan.Reduce{Outer: 1, N: 2, Inner: 3, Func: plan.Max, Scale: 1}
		o.Out = a.Out(3)
		o.X = a.Values(nan, 1, 1, 2, nan, 2)
		return o
	}
	return append(cases, Case{Name: "reduce max keeps NaN", Tolerance: 1e-6, Build: keepsNaN})
}

func reduction(f plan.Func, outer, n, inner int) Case {
	build := func(a *Arena) plan.Op {
		o := plan.Reduce{Outer: outer, N: n, Inner: inner, Func: f, Scale: 0.3}
		o.Out = a.Out(outer * inner)
		o.X = a.Uniform(outer*n*inner, -1, -0.1) // negative, so that a maximum that starts from zero is wrong
		return o
	}
	return Case{Name: fmt.Sprint("reduce ", f, []int{outer, n, inner}), Tolerance: 5e-6, Build: build}
}
