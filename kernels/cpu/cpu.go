// Package cpu runs models on this machine's cores. It uses AVX-512, AVX2 or
// NEON where the processor has them and portable Go elsewhere, and needs no cgo.
// Results do not depend on the number of threads.
package cpu

import (
	"fmt"
	"runtime"

	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/memory"
	"github.com/trainer/trainer/kernels"
)

// Open returns the CPU as a device that runs each model on up to that many
// threads. Zero or less means every usable core.
func Open(threads int) kernels.Device {
	if threads <= 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	return device{set: simd.Best, threads: min(threads, maxThreads)}
}

const maxThreads = 1024

type device struct {
	set     *simd.Set
	threads int
}

func (d device) Name() string {
	if d.threads == 1 {
		return fmt.Sprintf("cpu (%s, 1 thread)", d.set.Name)
	}
	return fmt.Sprintf("cpu (%s, %d threads)", d.set.Name, d.threads)
}

func (d device) Arithmetic() string { return arithmeticOf(d.set) }
func (d device) Close() error       { return nil }

// A program is a plan whose ops are bound to kernels.
type program struct {
	set     *simd.Set
	arena   []float32
	pool    *threadPool
	scratch []scratch // one for each thread
	staging staging
	shared  sharedLoop
	stages  [][]kernel
	args    plan.Args // of the running stage
	unusual []string  // the kernels that round in their own way

	packedFilters []float32        // of the running convolution
	planePairs    []simd.PlanePair // of the running batch norm
}

func (d device) Load(source *plan.Plan) (plan.Program, error) {
	if err := source.Check(); err != nil {
		return nil, err
	}
	source = source.RoundingFirst(d.hasKernel)
	if err := checkMemory(4 * source.Size); err != nil {
		return nil, err
	}
	p := &program{
		set:     d.set,
		arena:   memory.Aligned(source.Size),
		pool:    newThreadPool(d.threads),
		scratch: make([]scratch, d.threads),
	}
	for _, ops := range source.Stages {
		stage, err := p.bindStage(ops)
		if err != nil {
			return nil, err
		}
		p.stages = append(p.stages, stage)
	}
	if err := checkMemory(4*source.Size + p.staging.bytes()); err != nil {
		return nil, err
	}
	p.staging.allocate()
	return p, nil
}

// checkMemory passes over a small program, since reading the limits would take longer than loading it.
func checkMemory(bytes int) error {
	const small = 1 << 20
	if uint(bytes) < small {
		return nil
	}
	return memory.Check("the model, at this batch size,", bytes)
}

func (p *program) Run(stage int, args *plan.Args) error {
	p.args = *args
	if p.pool.scheduler == nil {
		p.pool.usable = runtime.GOMAXPROCS(0)
	}
	for _, run := range p.stages[stage] {
		run()
	}
	return nil
}

// Schedule also has the program cut its work as if all of its threads had a core.
func (p *program) Schedule(scheduler plan.Scheduler) {
	p.pool.scheduler = scheduler
	p.pool.usable = len(p.scratch)
}

func (p *program) Host(b plan.Buffer) ([]float32, error)     { return b.In(p.arena), nil }
func (p *program) Download(b plan.Buffer) ([]float32, error) { return b.In(p.arena), nil }
func (p *program) Upload(plan.Buffer) error                  { return nil }
func (p *program) Close() error                              { return nil }
