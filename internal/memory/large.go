package memory

import "unsafe"

const (
	cacheLine = 64
	hugePage  = 2 << 20
)

// Aligned returns n zeros that start on a cache line. A large slice asks for huge
// pages, which spare strided and random reads most of their address translations.
func Aligned[T uint8 | float32](n int) []T {
	size, boundary := int(unsafe.Sizeof(T(0))), cacheLine
	if n*size >= hugePage/2 {
		boundary = hugePage
	}
	bytes := (n*size + boundary - 1) / boundary * boundary
	values := make([]T, (bytes+boundary)/size)
	values = values[int(-uintptr(unsafe.Pointer(&values[0]))%uintptr(boundary))/size:]
	if boundary == hugePage {
		adviseHuge(unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), bytes))
	}
	return values[:n:n]
}
