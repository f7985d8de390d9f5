//go:build !linux

package simd

// enableAMX is false, since AMX is used only on Linux.
func enableAMX() bool { return false }
