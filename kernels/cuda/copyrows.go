//go:build gpu

package cuda

import "github.com/trainer/trainer/internal/plan"

func init() { register(binder.copyRows) }

func (b binder) copyRows(o plan.CopyRows) error {
	rowQuads := quadsOf(o.Cols)
	quads := o.Rows * rowQuads
	return b.launchEach("copy_rows", quads, o.Out, o.X, quads, divisorOf(rowQuads), o.Cols, o.OutStride, o.XStride)
}
