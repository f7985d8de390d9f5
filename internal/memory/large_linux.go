package memory

import "golang.org/x/sys/unix"

// It is only advice: a kernel without huge pages refuses, and nothing is lost.
func adviseHuge(pages []byte) { _ = unix.Madvise(pages, unix.MADV_HUGEPAGE) }
