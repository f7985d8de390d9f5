//go:build gpu

package cuda

import "github.com/trainer/trainer/internal/plan"

func init() {
	register(binder.crossEntropy)
	register(binder.labelShare)
}

func (b binder) labelShare(o plan.LabelShare) error {
	return b.launch("label_share", 1, threadsFor(o.Labels.Len), o.Out, o.Labels, o.Labels.Len)
}

func (b binder) crossEntropy(o plan.CrossEntropy) error {
	threads := threadsFor(o.Classes)
	if o.Labels.Len > 0 {
		return b.launch("cross_entropy_labels", o.Rows, threads,
			o.Losses, o.Grad, o.Logits, o.Labels, o.Classes, o.Scale)
	}
	return b.launch("cross_entropy", o.Rows, threads,
		o.Losses, o.Grad, o.Logits, o.Targets, o.Classes, o.LogFloor, o.Scale)
}
