package cpu

import (
	"github.com/trainer/trainer/internal/simd"
	"github.com/trainer/trainer/kernels"
)

func OpenPortable(threads int) kernels.Device { return device{simd.Portable, threads} }
