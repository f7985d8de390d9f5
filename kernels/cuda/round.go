//go:build gpu

package cuda

import "github.com/trainer/trainer/internal/plan"

func init() { register(binder.round) }

func (b binder) round(o plan.Round) error {
	return b.launchEach("round_factors", o.X.Len, o.Out, o.X, o.X.Len, o.Precision.DroppedBits())
}
