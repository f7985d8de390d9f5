//go:build gpu

package cuda

import (
	"cmp"
	"errors"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

// A program keeps its whole arena on the GPU, and runs all its kernels on one stream. Two more
// streams carry the copies that overlap with them.
type program struct {
	*device
	compute, uploads, downloads *queue

	stream     cu.Stream // This is compute's.
	arena      cu.DevicePtr
	arenaBytes int
	stages     []*stage
	args       cu.DevicePtr // Kernels read the header of plan.Args here.

	blas      unsafe.Pointer // the cuBLAS handle, or nil if our kernels do every product
	workspace cu.DevicePtr   // cuBLAS's working memory
	fallback  error          // why cuBLAS is not used, though it is installed and wanted

	usesTensorCores bool
	scratchMemory   scratchMemory
	convTables      map[convLayout]*convTables

	// broken is the error of a failed Run. The host and the device may then disagree on
	// the next slot of args, and the arena may hold half a step, so all later calls fail.
	broken error

	allocations []cu.DevicePtr   // device memory to free
	pinned      []unsafe.Pointer // host memory to free
	queues      []*queue
	events      []cu.Event
	mirrors     map[plan.Buffer]*mirror
}

func (d *device) Load(source *plan.Plan) (plan.Program, error) {
	if err := source.Check(); err != nil {
		return nil, err
	}
	p := &program{device: d, mirrors: map[plan.Buffer]*mirror{}, convTables: map[convLayout]*convTables{}}
	if err := d.inContext(p.openQueues); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	if err := d.inContext(func() error { return p.load(source) }); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *program) openQueues() (err error) {
	if p.compute, err = p.openQueue(); err != nil {
		return err
	}
	p.stream = p.compute.stream
	if p.uploads, err = p.openQueue(); err != nil {
		return err
	}
	p.downloads, err = p.openQueue()
	return err
}

func (p *program) load(source *plan.Plan) (err error) {
	p.arenaBytes = 4 * source.Size
	p.arena, err = p.alloc("the model, at this batch size,", p.arenaBytes)
	if err != nil {
		return err
	}
	// cuBLAS gets its memory before the data does, so the size of the data never changes the bits.
	p.chooseBLAS(source)
	for _, ops := range source.Stages {
		b := binder{program: p, stage: &stage{}}
		for _, op := range withColumnSums(withLossMeans(ops)) {
			if err := b.bind(op); err != nil {
				return err
			}
		}
		p.stages = append(p.stages, b.stage)
	}
	return p.allocScratch()
}

// Arithmetic is the device's, without cuBLAS if this program does not use it. It also says
// whether any product is given to tensor cores, which sum in a way of their own.
func (p *program) Arithmetic() string {
	if p.blas == nil {
		return p.ownArithmetic()
	}
	if p.usesTensorCores {
		return p.device.Arithmetic() + ", on tensor cores"
	}
	return p.device.Arithmetic()
}

func (p *program) Fallback() error { return p.fallback }

// address is where b lies, or null if it is absent.
func (p *program) address(b plan.Buffer) cu.DevicePtr {
	if b.Len == 0 {
		return 0
	}
	return p.arena + cu.DevicePtr(4*b.Offset)
}

// wait returns when the GPU has run every kernel so far.
func (p *program) wait() error { return p.compute.wait() }

func (p *program) Run(stage int, args *plan.Args) error {
	if p.broken != nil {
		return p.broken
	}
	p.broken = p.inContext(func() error {
		for _, ring := range p.stages[stage].rings {
			if err := ring.send(p, args); err != nil {
				return err
			}
		}
		return p.stages[stage].run(p)
	})
	return p.broken
}

func (p *program) Close() error {
	return p.inContext(func() error {
		var waitErr error
		for _, q := range p.queues {
			waitErr = cmp.Or(waitErr, q.stream.Synchronize())
		}
		freeErr := apartFromCaptures(p.free)
		return failed("freeing a model", cmp.Or(waitErr, freeErr))
	})
}

// free releases all that the program holds, and returns the first error.
func (p *program) free() error {
	var errs []error
	for _, s := range p.stages {
		errs = append(errs, s.close())
	}
	errs = append(errs, p.closeBLAS())
	for _, ptr := range p.allocations {
		errs = append(errs, cu.MemFree(ptr))
	}
	for _, host := range p.pinned {
		errs = append(errs, cu.MemFreeHost(host))
	}
	for _, event := range p.events {
		errs = append(errs, cu.DestroyEvent(&event))
	}
	for _, q := range p.queues {
		errs = append(errs, q.stream.Destroy())
	}
	return cmp.Or(errs...)
}
