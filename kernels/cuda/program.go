//go:build gpu

package cuda

import (
	"cmp"
	"errors"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

// A program keeps its whole arena on the GPU, and does all its work on one stream.
type program struct {
	*device
	stream     cu.Stream
	arena      cu.DevicePtr
	arenaBytes int
	stages     []*stage
	args       argsRing

	blas      unsafe.Pointer // the cuBLAS handle, or nil if our kernels do every product
	workspace cu.DevicePtr   // cuBLAS's working memory
	fallback  error          // why cuBLAS is not used, though it is installed and wanted

	// broken is the error of a failed Run. The host and the device may then disagree on
	// the next slot of args, and the arena may hold half a step, so all later calls fail.
	broken error

	allocations []cu.DevicePtr   // device memory to free
	pinned      []unsafe.Pointer // host memory to free
	mirrors     map[plan.Buffer]*mirror
}

func (d *device) Load(source *plan.Plan) (plan.Program, error) {
	if err := source.Check(); err != nil {
		return nil, err
	}
	source = source.RoundingFirst(func(plan.Product) bool { return false })
	p := &program{device: d, mirrors: map[plan.Buffer]*mirror{}}
	if err := d.inContext(p.openStream); err != nil {
		return nil, err
	}
	if err := d.inContext(func() error { return p.load(source) }); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *program) openStream() (err error) {
	p.stream, err = cu.MakeStream(cu.NonBlocking)
	return failed("creating a stream", err)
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
		for _, op := range ops {
			if err := b.bind(op); err != nil {
				return err
			}
		}
		p.stages = append(p.stages, b.stage)
	}
	return p.openArgs()
}

// Arithmetic is the device's, without cuBLAS if this program does not use it.
func (p *program) Arithmetic() string {
	if p.blas == nil {
		return p.ownArithmetic()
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

// wait returns when the GPU has done all the work on the stream.
func (p *program) wait() error {
	for _, m := range p.mirrors {
		m.uploading = false
	}
	p.args.unread = 0
	return failed("running kernels", p.stream.Synchronize())
}

func (p *program) Run(stage int, args *plan.Args) error {
	if p.broken != nil {
		return p.broken
	}
	p.broken = p.inContext(func() error {
		if p.stages[stage].readsArgs {
			if err := p.sendArgs(args); err != nil {
				return err
			}
		}
		return p.stages[stage].run(p)
	})
	return p.broken
}

func (p *program) Close() error {
	return p.inContext(func() error {
		waitErr := p.stream.Synchronize()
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
	errs = append(errs, p.stream.Destroy())
	return cmp.Or(errs...)
}
