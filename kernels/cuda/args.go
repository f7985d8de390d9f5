//go:build gpu

package cuda

import (
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

// An argsRing carries plan.Args to one kernel. A CUDA graph's arguments are fixed, so these travel
// apart from it. The host writes them to the next slot of a ring in pinned memory. The kernel reads
// that slot, and copies its header to the device for the kernels that follow. The host waits only
// when the ring is full.
type argsRing struct {
	host   []int32
	words  int     // in a slot
	next   int     // the slot to write
	readBy []int64 // Each slot has been read once the program's stream has reached this mark.
}

// argsHeader is Args in device/args.cuh. The rows follow it.
type argsHeader struct {
	update plan.Coefficients
	noise  uint64
}

const (
	headerBytes  = int(unsafe.Sizeof(argsHeader{}))
	headerWords  = headerBytes / 4
	maxRingSlots = 512
	maxRingBytes = 4 << 20
)

// addRing gives the stage a ring with room for that many of Args.Rows, for a kernel with that many
// blocks. It returns the arguments of fetch_args, with which that kernel's must end.
func (b binder) addRing(rows, blocks int) (args []any, err error) {
	words := headerWords + rows + rows%2 // so that the next slot's header is aligned
	slots := max(1, min(maxRingSlots, maxRingBytes/4/words))
	host, err := b.pin(4 * words * slots)
	if err != nil {
		return nil, err
	}
	if b.args == 0 {
		b.args, err = b.alloc("the batch", headerBytes)
		if err != nil {
			return nil, err
		}
	}
	cursors, err := copyToDevice(b.program, "a step's arguments", make([]int32, blocks))
	if err != nil {
		return nil, err
	}
	ring := &argsRing{host: unsafe.Slice((*int32)(host), words*slots), words: words, readBy: make([]int64, slots)}
	b.stage.rings = append(b.stage.rings, ring)
	// With unified addressing, which every supported GPU has, pinned memory has one address.
	return []any{b.args, cu.DevicePtr(uintptr(host)), cursors, words, slots}, nil
}

// fetchArgs makes sure that the stage's later kernels find this run's plan.Args at b.args.
// It adds a launch only if no kernel of the stage has fetched them yet.
func (b binder) fetchArgs() error {
	if len(b.stage.rings) > 0 {
		return nil
	}
	ring, err := b.addRing(0, 1)
	if err != nil {
		return err
	}
	return b.launch("fetch_args", 1, warp, ring...)
}

// send must precede each run of the ring's stage.
func (r *argsRing) send(p *program, args *plan.Args) error {
	if r.readBy[r.next] > p.compute.reached {
		if err := p.wait(); err != nil {
			return err
		}
	}
	slot := r.host[r.next*r.words:][:r.words]
	header := (*argsHeader)(unsafe.Pointer(&slot[0]))
	*header = argsHeader{update: args.Update, noise: args.Noise}
	copy(slot[headerWords:], args.Rows)
	r.readBy[r.next] = p.compute.marks + 1
	r.next = (r.next + 1) % len(r.readBy)
	return nil
}
