//go:build !linux

package transport

func stayAwake() {}
