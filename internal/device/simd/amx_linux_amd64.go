package simd

import "golang.org/x/sys/unix"

// enableAMX asks Linux to let the whole process use the tile registers. It refuses if it is too old,
// or if some thread's signal stack has no room for them.
func enableAMX() bool {
	const (
		requestPermission = 0x1023 // ARCH_REQ_XCOMP_PERM
		tileData          = 18     // XFEATURE_XTILEDATA
	)
	_, _, errno := unix.Syscall(unix.SYS_ARCH_PRCTL, requestPermission, tileData, 0)
	return errno == 0
}
