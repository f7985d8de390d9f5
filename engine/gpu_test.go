//go:build gpu

package engine

import (
	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cuda"
)

func init() { devices["cuda"] = func() (kernels.Device, error) { return cuda.Open("") } }
