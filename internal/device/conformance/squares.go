package conformance

import (
	"fmt"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(sumsOfSquares) }

func sumsOfSquares() []Case {
	var cases []Case
	for _, n := range []int{1, 37, plan.SquaresBlock, plan.SquaresBlock + 1, 200_003} {
		build := func(a *Arena) plan.Op {
			return plan.SumSquares{Out: a.Out(plan.SquaresBlocks(n)), X: a.In(n)}
		}
		cases = append(cases, Case{Name: fmt.Sprint("squares ", n), Tolerance: 5e-6, Build: build})
	}
	return cases
}
