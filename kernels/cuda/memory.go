//go:build gpu

package cuda

import (
	"runtime"
	"strings"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/memory"
)

// headroom is the memory that data must leave free. The driver takes some later, when
// it first launches a kernel and when it makes a graph.
const headroom = 256 << 20

// checkRoom returns memory.ErrTooBig unless that many bytes are free. what names their use, for the message.
func (p *program) checkRoom(what string, bytes int) error {
	free, _, err := cu.MemInfo()
	if err != nil {
		return failed("asking for free memory", err)
	}
	return memory.Within("on "+p.name+", "+what, bytes, uint64(free))
}

// checkRoomFor refuses a table that would fill the GPU, since it can stay on the host
// instead. Besides the headroom it must leave room for a second arena, because the
// model is loaded again to be scored.
func (p *program) checkRoomFor(table *plan.Table) error {
	bytes := len(table.Pixels) + 4*len(table.Labels)
	return p.checkRoom("the data, with room to spare,", bytes+headroom+p.arenaBytes)
}

// allocUnowned returns device memory that the caller must free.
func (p *program) allocUnowned(what string, bytes int) (cu.DevicePtr, error) {
	if err := p.checkRoom(what, bytes); err != nil {
		return 0, err
	}
	ptr, err := cu.MemAlloc(int64(bytes))
	if err != nil {
		return 0, failed("allocating memory for "+strings.TrimSuffix(what, ","), err)
	}
	return ptr, nil
}

// alloc returns device memory for the life of the program.
func (p *program) alloc(what string, bytes int) (cu.DevicePtr, error) {
	ptr, err := p.allocUnowned(what, bytes)
	if err == nil {
		p.allocations = append(p.allocations, ptr)
	}
	return ptr, err
}

// copyToDevice copies data to the GPU for the life of the program. what names it, for messages.
func copyToDevice[T uint8 | int32](p *program, what string, data []T) (cu.DevicePtr, error) {
	bytes := len(data) * int(unsafe.Sizeof(data[0]))
	ptr, err := p.alloc(what, bytes)
	if err != nil {
		return 0, err
	}
	defer runtime.KeepAlive(data) // until the copy has surely been made
	if err := cu.MemcpyHtoDAsync(ptr, unsafe.Pointer(&data[0]), int64(bytes), p.stream); err != nil {
		return 0, failed("copying "+what, err)
	}
	return ptr, p.wait()
}

// pin returns page-locked host memory for the life of the program.
func (p *program) pin(bytes int) (unsafe.Pointer, error) {
	host, err := allocPinned(bytes)
	if err == nil {
		p.pinned = append(p.pinned, host)
	}
	return host, err
}
