//go:build gpu

package cuda

import "math/bits"

// A divisor is a kernel's argument of the type Divisor, which device/divisor.cuh defines.
type divisor struct{ value, multiplier uint32 }

// divisorOf prepares the division by d, which must be from 1 to 2^31 - 1. The multiplier is
// 2^(31+shift) / d, rounded up, which gives the exact quotient of any number below 2^31.
func divisorOf(d int) divisor {
	shift := bits.Len(uint(d - 1))
	return divisor{value: uint32(d), multiplier: uint32(ceilDiv(1<<(31+shift), d))}
}
