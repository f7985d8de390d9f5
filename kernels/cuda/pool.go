//go:build gpu

package cuda

import (
	"errors"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(binder.pool) }

func (b binder) pool(o plan.Pool) error {
	// These are the arguments that POOL_PARAMS declares in device/pool.cuh.
	geometry := []any{o.N * o.C, o.Average}
	for axis, size := range []int{o.H, o.W} {
		in, out := divisorOf(size), divisorOf(o.Out(axis, size))
		geometry = append(geometry, in, out, o.Size[axis], divisorOf(o.Stride[axis]), o.Pad[axis])
	}
	launch := func(kernel string, threads int, buffers ...any) error {
		return b.launchEach(kernel, threads, append(buffers, geometry...)...)
	}
	var none plan.Buffer
	switch {
	case o.Grad.Len == 0:
		return launch("pool_forward", o.Y.Len, o.X, o.Y, none)
	case hasSmallSeparateWindows(o.Window):
		return launch("pool_grad_by_window", o.Y.Len, o.X, o.Y, o.Grad)
	case o.Average:
		return launch("pool_grad_by_input", o.Grad.Len, none, o.Y, o.Grad)
	}
	argmaxes := b.scratch(partialResult, o.Y.Len)
	return errors.Join(
		launch("pool_forward", o.Y.Len, o.X, none, argmaxes),
		launch("pool_grad_by_input", o.Grad.Len, argmaxes, o.Y, o.Grad))
}

// hasSmallSeparateWindows reports whether one thread can well write the gradient of all that
// lies from one window to the next.
func hasSmallSeparateWindows(w plan.Window) bool {
	const maxValues = 16
	return w.Size[0] <= w.Stride[0] && w.Size[1] <= w.Stride[1] && w.Stride[0]*w.Stride[1] <= maxValues
}
