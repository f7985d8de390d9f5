package memory

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

func reserveLarge(n int) *Reservation {
	const flags = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
	mapped, err := unix.Mmap(-1, 0, 4*n, unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		panic(fmt.Sprintf("cannot reserve %d bytes of memory: %v", 4*n, err))
	}
	adviseHuge(mapped)
	r := &Reservation{Values: unsafe.Slice((*float32)(unsafe.Pointer(&mapped[0])), n)}
	cleanup := runtime.AddCleanup(r, unmap, mapped)
	r.free = func() {
		cleanup.Stop()
		unmap(mapped)
	}
	return r
}

func unmap(mapped []byte) { _ = unix.Munmap(mapped) } // It fails only for a range that is not mapped.
