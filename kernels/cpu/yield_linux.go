package cpu

import "golang.org/x/sys/unix"

// yield offers this core to any other runnable thread on the machine.
func yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
