//go:build gpu

package cuda

import "github.com/trainer/trainer/internal/plan"

func init() { register(binder.update) }

func (b binder) update(o plan.Update) error {
	if err := b.fetchArgs(); err != nil {
		return err
	}
	n := o.Weights.Len
	var averages, squares plan.Buffer
	switch o.Rule {
	case plan.Momentum:
		averages = o.State
	case plan.Adam:
		averages = plan.Buffer{Offset: o.State.Offset, Len: n}
		squares = plan.Buffer{Offset: o.State.Offset + n, Len: n}
	case plan.Adagrad, plan.RMSprop:
		squares = o.State
	}
	return b.launchEach("update", quadsOf(n),
		o.Weights, o.Grad, averages, squares, o.Overflow, o.Loss, o.LossCheck, n, int(o.Rule), b.args)
}
