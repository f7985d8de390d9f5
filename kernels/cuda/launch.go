//go:build gpu

package cuda

import (
	"fmt"
	"math"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

const (
	maxThreads = 256 // in a block; kThreads in device/common.cuh
	warp       = 32
)

// A launch is a command that runs one of our kernels.
type launch struct {
	kernel          string
	function        cu.Function
	blocks, threads int
	slots           []uint64         // gorgonia.org/cu copies 8 bytes of every argument
	pointers        []unsafe.Pointer // to each argument
}

// newLaunch binds a kernel to its arguments. Each is an int, a float32, a bool, a divisor, a
// plan.Buffer, a cu.DevicePtr, or a pointer to a cu.DevicePtr that will be set before the first launch.
func (p *program) newLaunch(kernel string, blocks, threads int, args ...any) (*launch, error) {
	l := &launch{kernel: kernel, blocks: blocks, threads: threads, slots: make([]uint64, len(args))}
	for i, arg := range args {
		pointer := unsafe.Pointer(&l.slots[i])
		switch v := arg.(type) {
		case int:
			l.slots[i] = uint64(v)
		case float32:
			l.slots[i] = uint64(math.Float32bits(v))
		case bool:
			if v {
				l.slots[i] = 1
			}
		case divisor:
			*(*divisor)(pointer) = v
		case plan.Buffer:
			l.slots[i] = uint64(p.address(v))
		case cu.DevicePtr:
			l.slots[i] = uint64(v)
		case *cu.DevicePtr:
			pointer = unsafe.Pointer(v)
		default:
			return nil, fmt.Errorf("cuda: argument %d of kernel %s is a %T, which no kernel takes", i, kernel, arg)
		}
		l.pointers = append(l.pointers, pointer)
	}
	return l, nil
}

func (l *launch) enqueue(p *program) error {
	if l.function == (cu.Function{}) {
		function, err := p.module.Function(l.kernel)
		if err != nil {
			return failed("finding kernel "+l.kernel, err)
		}
		l.function = function
	}
	err := l.function.Launch(l.blocks, 1, 1, l.threads, 1, 1, 0, p.stream, l.pointers)
	return failed("launching "+l.kernel, err)
}
