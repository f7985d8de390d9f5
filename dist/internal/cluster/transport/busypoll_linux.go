package transport

import (
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A core that goes idle between a message and its answer takes longer to wake than a
// small model takes to compute. So after a vector passes, the process polls for this
// long instead of sleeping. That pays only between the processes of one machine.
const busyPollTime = time.Millisecond

// poller is the state of the process's one polling goroutine.
var poller struct {
	running atomic.Bool
	until   atomic.Int64 // When it is to stop, by the clock of uptime.
	// hasRemotePeer says that some connection has left this machine.
	hasRemotePeer atomic.Bool
}

var processStart = time.Now()

// uptime returns monotonic nanoseconds, which fit in an atomic as a time.Time does not.
func uptime() int64 { return int64(time.Since(processStart)) }

// wakeupFile returns an eventfd that Go's network poller watches, or nil if the system gave none.
var wakeupFile = sync.OnceValue(func() syscall.RawConn {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil
	}
	raw, _ := os.NewFile(uintptr(fd), "wakeup").SyscallConn()
	return raw
})

// noteConnection turns polling off for good if the peer is on another machine.
func noteConnection(conn net.Conn) {
	peer, _ := conn.RemoteAddr().(*net.TCPAddr)
	if peer == nil || !peer.IP.IsLoopback() {
		poller.hasRemotePeer.Store(true)
	}
}

// busyPoll keeps the process from sleeping for the next busyPollTime. It returns at once.
func busyPoll() {
	if poller.hasRemotePeer.Load() || wakeupFile() == nil {
		return
	}
	poller.until.Store(uptime() + int64(busyPollTime))
	wasRunning := poller.running.Swap(true)
	if !wasRunning {
		go pollUntilDeadline()
	}
}

// pollUntilDeadline makes the eventfd readable and waits for it, over and over. It
// therefore runs only when no other goroutine can, and each round makes the scheduler
// look at every connection.
func pollUntilDeadline() {
	defer poller.running.Store(false)
	one := uint64(1)
	_ = wakeupFile().Read(func(fd uintptr) (done bool) {
		// Other processes that want this core come first.
		_, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
		_, _, errno := unix.RawSyscall(unix.SYS_WRITE, fd, uintptr(unsafe.Pointer(&one)), unsafe.Sizeof(one))
		return errno != 0 || uptime() > poller.until.Load()
	})
}
