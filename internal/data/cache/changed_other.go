//go:build !unix

package cache

// changeTime is not kept by this system.
func changeTime(string) int64 { return 0 }
