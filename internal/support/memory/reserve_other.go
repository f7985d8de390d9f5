//go:build !linux

package memory

func reserveLarge(n int) *Reservation { return &Reservation{Values: Aligned(n)} }
