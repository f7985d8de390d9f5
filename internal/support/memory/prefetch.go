package memory

import "unsafe"

// Prefetch asks the processor to bring a value's cache line in, and does not wait for it.
// A loop over scattered memory can call it some turns ahead, so that its cache misses overlap.
func Prefetch[T any](value *T) { prefetch(unsafe.Pointer(value)) }
