//go:build gpu

package cuda

import (
	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

func init() {
	register(func(b binder, o plan.Round) error { return b.round(o.Out, o.X, o.Precision) })
}

func (b binder) round(out any, x plan.Buffer, precision plan.Precision) error {
	return b.launchEach("round_factors", x.Len, out, x, x.Len, precision.DroppedBits())
}

// rounded returns a kernel argument for x in that precision, still as float32 values.
func (b binder) rounded(area scratchArea, x plan.Buffer, precision plan.Precision) (any, error) {
	if precision == plan.Float32 {
		return x, nil
	}
	out := b.scratch(area, x.Len)
	return out, b.round(out, x, precision)
}

// factorForBLAS returns where cuBLAS finds x in that precision. cuBLAS could be allowed to convert
// float32 values itself, but it does not promise to, nor say how it would round them.
func (b binder) factorForBLAS(area scratchArea, x plan.Buffer, precision plan.Precision) (*cu.DevicePtr, error) {
	if precision == plan.Float32 {
		address := b.address(x)
		return &address, nil
	}
	pairs := ceilDiv(x.Len, 2)
	out := b.scratch(area, wordsOnTensorCores(2*pairs, precision))
	return out, b.launchEach("round_for_tensor_cores", pairs, out, x, x.Len, precision.DroppedBits())
}

// wordsOnTensorCores returns the size of an even number of values, in the form that tensor cores read.
func wordsOnTensorCores(values int, precision plan.Precision) int {
	if precision == plan.BF16 {
		return values / 2
	}
	return values
}
