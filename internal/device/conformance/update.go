package conformance

import (
	"fmt"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(updates, updatesWithALoss) }

var coefficients = plan.Coefficients{
	Scale:         1. / 3,
	L2:            0.01,
	Keep:          0.9997,
	Rate:          0.03,
	Beta1:         0.9,
	OneMinusBeta1: 0.1,
	Beta2:         0.999,
	OneMinusBeta2: 0.001,
	Unbias:        7.3,
	Epsilon:       1e-8,
}

func updates() []Case {
	given := func(values ...float32) func(*Arena) plan.Buffer {
		return func(a *Arena) plan.Buffer { return a.Values(values...) }
	}
	var cases []Case
	for rule := range plan.Rules {
		for _, n := range []int{1, 8, 37, 70_001} {
			cases = append(cases, update(rule, fmt.Sprint(n), func(a *Arena) plan.Buffer { return a.In(n) }))
		}
		cases = append(cases,
			update(rule, "NaN", given(1, nan, 1, 1, 1, 1, 1, 1, 1)),
			update(rule, "infinity in the tail", given(1, 1, 1, 1, 1, 1, 1, 1, inf)),
			update(rule, "huge", given(1e30)),
		)
	}
	return cases
}

func update(rule plan.Rule, name string, gradient func(*Arena) plan.Buffer) Case {
	build := func(a *Arena) plan.Op {
		a.args.Update = coefficients
		grad := gradient(a)
		return plan.Update{
			Weights:  a.In(grad.Len),
			Grad:     grad,
			State:    a.Uniform(grad.Len*rule.Moments(), 0, 1),
			Overflow: a.Values(0),
			Rule:     rule,
		}
	}
	return Case{Name: fmt.Sprint("update ", rule, " ", name), Build: build}
}

func updatesWithALoss() []Case {
	var cases []Case
	for _, c := range []struct{ loss, check float32 }{{2.5, 0}, {inf, 0}, {nan, 0}, {2.5, nan}, {2.5, 3}} {
		build := func(a *Arena) plan.Op {
			a.args.Update = coefficients
			return plan.Update{
				Weights:   a.In(300),
				Grad:      a.In(300),
				Overflow:  a.Values(0),
				Loss:      a.Values(c.loss),
				LossCheck: a.Values(c.check),
			}
		}
		cases = append(cases, Case{Name: fmt.Sprint("update with loss ", c.loss, " and check ", c.check), Build: build})
	}
	return cases
}
