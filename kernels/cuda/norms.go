//go:build gpu

package cuda

import (
	"errors"

	"github.com/trainer/trainer/internal/plan"
)

func init() {
	register(binder.batchNorm)
	register(binder.batchNormGrad)
	register(binder.layerNorm)
	register(binder.layerNormGrad)
}

// batchNorm sums each channel in one block, and then has a thread for each value. So has batchNormGrad.
func (b binder) batchNorm(o plan.BatchNorm) error {
	return errors.Join(
		b.launch("batch_statistics", o.C, threadsFor(o.N*o.Pixels), o.Statistics, o.X, o.N, o.C, o.Pixels),
		b.launchEach("batch_norm", o.Len(),
			o.Y, o.X, o.Statistics, o.Weight, o.Bias, o.Shortcut, o.N, o.C, o.Pixels, o.Epsilon, o.ReLU))
}

func (b binder) batchNormGrad(o plan.BatchNormGrad) error {
	return errors.Join(
		b.launch("batch_norm_variable_grads", o.C, threadsFor(o.N*o.Pixels),
			o.VariableGrads, o.YGrad, o.Activated, o.X, o.Statistics, o.N, o.C, o.Pixels, o.Epsilon),
		b.launchEach("batch_norm_grad", o.Len(),
			o.XGrad, o.VariableGrads, o.YGrad, o.Activated, o.X, o.Statistics, o.Weight, o.N, o.C, o.Pixels, o.Epsilon))
}

func (b binder) layerNorm(o plan.LayerNorm) error {
	return b.launch("layer_norm", o.Rows, threadsFor(o.Width), o.Y, o.X, o.Weight, o.Bias, o.Width, o.Epsilon)
}

func (b binder) layerNormGrad(o plan.LayerNormGrad) error {
	return b.launch("layer_norm_grad", o.Rows, threadsFor(o.Width),
		o.XGrad, o.WeightGrads, o.YGrad, o.X, o.Weight, o.Width, o.Epsilon)
}
