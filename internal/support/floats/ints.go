package floats

import "unsafe"

// Ints returns the memory of words as int32 values, without copying or converting.
func Ints(words []float32) []int32 {
	return unsafe.Slice((*int32)(unsafe.Pointer(unsafe.SliceData(words))), len(words))
}

// Words is the opposite of Ints.
func Words(ints []int32) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(ints))), len(ints))
}
