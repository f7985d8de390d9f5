package simd

import "unsafe"

// A Lookahead lists memory that will be needed soon. A product leaves the memory bus idle, and so
// fetches that into the second-level cache as it goes: a line for each step, in stretches of 16 lines.
// Nothing is ever read through these addresses, so a wrong one can cost only time.
type Lookahead struct {
	stretches   [1024]uintptr // They make 1 MiB, beyond which a cache would lose what it was given.
	count, left int
}

const stretchLen = 16 * BlockChannels

// Clear empties the list.
func (l *Lookahead) Clear() { l.count, l.left = 0, 0 }

// Add appends as much of values as there is room for.
func (l *Lookahead) Add(values []float32) {
	for i := 0; i < len(values) && l.count < len(l.stretches)-1; i += stretchLen {
		l.stretches[l.count] = uintptr(unsafe.Pointer(&values[i]))
		l.count++
		l.left++
	}
}

// next points to the first stretch that has not been fetched.
func (l *Lookahead) next() *uintptr { return &l.stretches[l.count-l.left] }
