//go:build gpu

package cuda

import (
	"cmp"
	"errors"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/memory"
	"github.com/trainer/trainer/internal/plan"
)

// A program keeps its whole arena on the GPU, and does all its work on one stream.
type program struct {
	*device
	stream cu.Stream
	arena  cu.DevicePtr
	stages [][]*launch

	allocations []cu.DevicePtr
	mirrors     []*mirror
	faces       map[plan.Buffer]*mirror
}

// A mirror is the pinned host copy of some device memory.
type mirror struct {
	host    unsafe.Pointer
	device  cu.DevicePtr
	bytes   int64
	reading bool // an upload from it may still be under way
}

func (d *device) Load(source *plan.Plan) (plan.Program, error) {
	if err := source.Check(); err != nil {
		return nil, err
	}
	p := &program{device: d, faces: map[plan.Buffer]*mirror{}}
	if err := d.within(func() (err error) {
		p.stream, err = cu.MakeStream(cu.NonBlocking)
		return failed("creating a stream", err)
	}); err != nil {
		return nil, err
	}
	if err := d.within(func() error { return p.load(source) }); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *program) load(source *plan.Plan) (err error) {
	if p.arena, err = p.alloc("the model, at this batch size,", 4*source.Size); err != nil {
		return err
	}
	for _, ops := range source.Stages {
		stage := make([]*launch, len(ops))
		for i, op := range ops {
			if stage[i], err = p.bind(op); err != nil {
				return err
			}
			if stage[i].function, err = p.module.Function(stage[i].kernel); err != nil {
				return failed("finding kernel "+stage[i].kernel, err)
			}
		}
		p.stages = append(p.stages, stage)
	}
	return nil
}

func (p *program) alloc(what string, bytes int) (cu.DevicePtr, error) {
	free, _, err := cu.MemInfo()
	if err != nil {
		return 0, failed("asking for free memory", err)
	}
	if err := memory.Within("on "+p.name+", "+what, bytes, uint64(free)); err != nil {
		return 0, err
	}
	ptr, err := cu.MemAlloc(int64(bytes))
	if err == nil {
		p.allocations = append(p.allocations, ptr)
	}
	return ptr, failed("allocating memory", err)
}

// place copies data to the GPU for the life of the program.
func place[T uint8 | int32](p *program, data []T) (cu.DevicePtr, error) {
	bytes := len(data) * int(unsafe.Sizeof(data[0]))
	ptr, err := p.alloc("the data", bytes)
	if err != nil {
		return 0, err
	}
	// The driver takes its own copy of memory that is not pinned before it returns.
	return ptr, failed("copying the data", cu.MemcpyHtoDAsync(ptr, unsafe.Pointer(&data[0]), int64(bytes), p.stream))
}

func (p *program) mirror(ptr cu.DevicePtr, bytes int) (*mirror, error) {
	host, err := allocPinned(bytes)
	if err != nil {
		return nil, failed("allocating pinned memory", err)
	}
	m := &mirror{host: host, device: ptr, bytes: int64(bytes)}
	p.mirrors = append(p.mirrors, m)
	return m, nil
}

// address is where b lies, or null if it is absent.
func (p *program) address(b plan.Buffer) cu.DevicePtr {
	if b.Len == 0 {
		return 0
	}
	return p.arena + cu.DevicePtr(4*b.Offset)
}

// withFace calls use on the mirror of b, and returns its values.
func (p *program) withFace(b plan.Buffer, use func(*mirror) error) ([]float32, error) {
	m := p.faces[b]
	if err := p.within(func() (err error) {
		if m == nil {
			if m, err = p.mirror(p.address(b), 4*b.Len); err != nil {
				return err
			}
			p.faces[b] = m
		}
		return use(m)
	}); err != nil {
		return nil, err
	}
	return unsafe.Slice((*float32)(m.host), b.Len), nil
}

func (p *program) Host(b plan.Buffer) ([]float32, error) { return p.withFace(b, p.reclaim) }

func (p *program) Upload(b plan.Buffer) error {
	_, err := p.withFace(b, p.upload)
	return err
}

func (p *program) Download(b plan.Buffer) ([]float32, error) {
	return p.withFace(b, func(m *mirror) error {
		if err := cu.MemcpyDtoHAsync(m.host, m.device, m.bytes, p.stream); err != nil {
			return failed("copying from the GPU", err)
		}
		return p.wait()
	})
}

// reclaim makes it safe to write to m.
func (p *program) reclaim(m *mirror) error {
	if m.reading {
		return p.wait()
	}
	return nil
}

func (p *program) upload(m *mirror) error {
	m.reading = true
	return failed("copying to the GPU", cu.MemcpyHtoDAsync(m.device, m.host, m.bytes, p.stream))
}

func (p *program) wait() error {
	for _, m := range p.mirrors {
		m.reading = false
	}
	return failed("running kernels", p.stream.Synchronize())
}

func (p *program) Run(stage int, args *plan.Args) error {
	return p.within(func() error {
		for _, l := range p.stages[stage] {
			if l.before != nil {
				if err := l.before(args); err != nil {
					return err
				}
			}
			if err := l.function.Launch(l.blocks, 1, 1, l.threads, 1, 1, 0, p.stream, l.pointers); err != nil {
				return failed("launching "+l.kernel, err)
			}
		}
		return nil
	})
}

func (p *program) Close() error {
	return p.within(func() error {
		errs := []error{p.stream.Synchronize()}
		for _, ptr := range p.allocations {
			errs = append(errs, cu.MemFree(ptr))
		}
		for _, m := range p.mirrors {
			errs = append(errs, cu.MemFreeHost(m.host))
		}
		return failed("freeing a model", cmp.Or(append(errs, p.stream.Destroy())...))
	})
}
