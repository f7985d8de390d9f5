//go:build gpu

package cuda

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/device/gpus"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/memory"
	"github.com/trainer/trainer/kernels"
)

//go:embed kernels.fatbin
var fatbin string

// chosen is the process's one GPU. The driver reads CUDA_VISIBLE_DEVICES only once.
var chosen struct {
	sync.Mutex
	choice string
	err    error
}

// choose starts the driver with only that GPU visible, unless the process already has.
func choose(choice string) error {
	chosen.Lock()
	defer chosen.Unlock()
	if chosen.choice == "" {
		entry, err := gpus.Narrow(choice)
		if err != nil {
			return err
		}
		if err := os.Setenv(gpus.Variable, entry); err != nil {
			return err
		}
		chosen.choice = choice
		chosen.err = startDriver()
		if errors.Is(chosen.err, errNoDevice) {
			chosen.err = fmt.Errorf("%w: the driver has no GPU %s", errNoDevice, entry)
		}
	}
	if chosen.choice != choice {
		return fmt.Errorf("this process has already chosen GPU %s", chosen.choice)
	}
	return chosen.err
}

// A device is the process's GPU, with our kernels loaded on it.
type device struct {
	gpu     cu.Device
	name    string
	context cu.CUContext
	module  cu.Module
	large   float64 // products of this many multiplications go to cuBLAS, if there is one
	packing packingLimits

	hasTensorCores bool // for bf16 and TF32
}

func open(choice string) (kernels.Device, error) {
	if err := choose(choice); err != nil {
		return nil, err
	}
	version := cu.Version()
	if version < gpus.OldestDriver {
		major, minor := version/1000, version%1000/10
		return nil, fmt.Errorf("the NVIDIA driver supports CUDA %d.%d, and 12.0 or later is needed", major, minor)
	}
	d := &device{large: largeProduct, packing: defaultPacking}
	var err error
	if d.gpu, err = cu.GetDevice(0); err != nil {
		return nil, failed("opening the GPU", err)
	}
	if d.name, err = d.gpu.Name(); err != nil {
		return nil, failed("naming the GPU", err)
	}
	capability, err := d.gpu.Attribute(cu.ComputeCapabilityMajor)
	if err != nil {
		return nil, failed("asking for the compute capability of "+d.name, err)
	}
	d.hasTensorCores = capability >= 8
	if d.context, err = d.gpu.RetainPrimaryCtx(); err != nil {
		return nil, failed("creating a context on "+d.name, err)
	}
	err = d.inContext(func() error { return apartFromCaptures(d.loadKernels) })
	if err != nil {
		return nil, errors.Join(err, d.gpu.ReleasePrimaryCtx())
	}
	return d, nil
}

func (d *device) loadKernels() (err error) {
	d.module, err = cu.LoadData(fatbin)
	return failed("loading the kernels on "+d.name, err)
}

// failed describes a driver's error. Any call may run out of memory, even just after
// the driver said that there was enough.
func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, cu.OutOfMemory) {
		err = fmt.Errorf("%w: the driver reports %w", memory.ErrTooBig, err)
	}
	return fmt.Errorf("CUDA, %s: %w", doing, err)
}

// inContext makes driver calls. A context is current on a thread, and a goroutine
// may have changed threads since its last call.
func (d *device) inContext(calls func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.SetCurrentContext(d.context); err != nil {
		return failed("setting the context", err)
	}
	return calls()
}

var _ plan.Queued = (*device)(nil)

// Queues says that Run returns before the work is done.
func (d *device) Queues() {}

func (d *device) Name() string { return "cuda (" + d.name + ")" }

// Arithmetic covers every model that the device could load, so it loads cuBLAS to learn
// its version. The engine asks the loaded program instead.
func (d *device) Arithmetic() string { return d.ownArithmetic() + blasArithmetic() }

// ownArithmetic includes the GPU's model, because expf and its kin use hardware
// approximations that may differ between generations. Raise the number whenever a kernel
// changes the order of a sum. The first release's kernels have none.
func (d *device) ownArithmetic() string { return "cuda 2/" + d.name }

func (d *device) Close() error {
	return d.inContext(func() error { return apartFromCaptures(d.release) })
}

func (d *device) release() error {
	return failed("closing the GPU", errors.Join(d.module.Unload(), d.gpu.ReleasePrimaryCtx()))
}
