//go:build gpu

package cuda

import "github.com/trainer/trainer/internal/plan"

func init() { register(binder.dropout) }

func (b binder) dropout(o plan.Dropout) error {
	if err := b.fetchArgs(); err != nil {
		return err
	}
	mask := o.Mask(0) // only its keys depend on the noise, and the kernel makes those
	return b.launchEach("dropout", quadsOf(o.X.Len),
		o.Out, o.X, o.X.Len, b.args, o.Site, int(mask.Threshold), mask.Scale)
}
