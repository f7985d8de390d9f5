//go:build gpu

package cuda

import "github.com/trainer/trainer/internal/plan"

func init() {
	register(binder.layerNorm)
	register(binder.layerNormGrad)
}

func (b binder) layerNorm(o plan.LayerNorm) error {
	team := teamFor(o.Rows, o.Width)
	return b.launchTeams("layer_norm", o.Rows, team, o.Y, o.X, o.Weight, o.Bias, o.Rows, o.Width, team, o.Epsilon)
}

func (b binder) layerNormGrad(o plan.LayerNormGrad) error {
	team := teamFor(o.Rows, o.Width)
	return b.launchTeams("layer_norm_grad", o.Rows, team,
		o.XGrad, o.WeightGrads, o.YGrad, o.X, o.Weight, o.Rows, o.Width, team, o.Epsilon)
}
