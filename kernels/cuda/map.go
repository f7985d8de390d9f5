//go:build gpu

package cuda

import (
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(binder.mapOp) }

func (b binder) mapOp(o plan.Map) error {
	axes := slices.Clone(o.Axes)
	slices.Reverse(axes)
	for len(axes) < plan.MaxRank {
		axes = append(axes, plan.Axis{Size: 1})
	}
	width := axes[0].Size
	axes[0].Size = quadsOf(width)
	quads := o.Out.Len / width * quadsOf(width)

	args := []any{o.Out, o.A, o.B, quads, width}
	for _, axis := range axes {
		args = append(args, divisorOf(axis.Size), axis.StrideA, axis.StrideB)
	}
	return b.launchEach("map_"+string(o.Func), quads, args...)
}
