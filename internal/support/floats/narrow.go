package floats

import "unsafe"

// Int8s returns the memory of words as four times as many values, without copying.
func Int8s(words []float32) []int8 {
	return unsafe.Slice((*int8)(unsafe.Pointer(unsafe.SliceData(words))), 4*len(words))
}

// Halves returns the memory of words as twice as many values, without copying.
func Halves(words []float32) []uint16 {
	return unsafe.Slice((*uint16)(unsafe.Pointer(unsafe.SliceData(words))), 2*len(words))
}
