// Package cuda runs models on an NVIDIA GPU, with our own kernels. It needs a
// program built with the tag gpu, which scripts/build-gpu.sh does. Such a program
// needs only the driver at run time, and starts without one too.
package cuda

import (
	"cmp"

	"github.com/trainer/trainer/kernels"
)

// Open returns the GPU with that index or UUID, or if choice is empty the first.
//
// It narrows CUDA_VISIBLE_DEVICES to that GPU before the driver starts, so a
// process can use only one. If the variable is already set, as a scheduler does,
// the choice is made within its list.
func Open(choice string) (kernels.Device, error) { return open(cmp.Or(choice, "0")) }
