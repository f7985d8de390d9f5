//go:build gpu

package cuda

import "github.com/trainer/trainer/internal/plan"

func init() { register(binder.sumSquares) }

func (b binder) sumSquares(o plan.SumSquares) error {
	return b.launch("sum_squares", o.Out.Len, maxThreads, o.Out, o.X, o.X.Len, plan.SquaresBlock)
}
