package testdevice

import (
	"slices"
	"time"

	"github.com/trainer/trainer/internal/plan"
)

// A Profiler is a CPU device that times each op of the one plan that it loads.
//
// If Threads is set, it shows how the work would split among that many, which the device must
// have been opened with. It then runs each op's tasks one after another and times them, and
// hands each to the thread that would be free first. So it sees work that is serial or uneven,
// but not the cost of waking threads or of sharing memory.
type Profiler struct {
	Device
	Threads int

	ops     []*timedOp
	host    []timing  // This has the time before each step in which no op ran.
	current timing    // This is for the running op.
	idle    time.Time // The last stage ended then.
}

// A Device is a kernels.Device, which this package cannot import.
type Device interface {
	Name() string
	Arithmetic() string
	Load(*plan.Plan) (plan.Program, error)
	Close() error
}

// A timing is one run of an op.
type timing struct {
	total  time.Duration
	shared time.Duration // This part of the total was in tasks that several threads could take.
	spread time.Duration // The threads would take this long over that part.
}

type timedOp struct {
	op   plan.Op
	runs []timing
}

// A profiledProgram has a stage of its own for each op.
type profiledProgram struct {
	plan.Program
	profiler *Profiler
	stages   [][]int // These are the ops of each stage of the plan.
}

func (p *Profiler) Load(source *plan.Plan) (plan.Program, error) {
	program := &profiledProgram{profiler: p}
	apart := &plan.Plan{Size: source.Size}
	for _, stage := range source.Stages {
		var numbers []int
		for _, op := range stage {
			numbers = append(numbers, len(p.ops))
			p.ops = append(p.ops, &timedOp{op: op})
			apart.Stages = append(apart.Stages, []plan.Op{op})
		}
		program.stages = append(program.stages, numbers)
	}
	var err error
	program.Program, err = p.Device.Load(apart)
	if err != nil {
		return nil, err
	}
	if p.Threads > 0 {
		program.Program.(plan.Schedulable).Schedule(p.runInTurn)
	}
	return program, nil
}

func (p *profiledProgram) Run(stage int, args *plan.Args) error {
	profiler := p.profiler
	profiler.countHostTime(stage)
	for _, number := range p.stages[stage] {
		profiler.current = timing{}
		start := time.Now()
		if err := p.Program.Run(number, args); err != nil {
			return err
		}
		profiler.current.total += time.Since(start)
		profiler.ops[number].runs = append(profiler.ops[number].runs, profiler.current)
	}
	profiler.idle = time.Now()
	return nil
}

// countHostTime takes each run of the first stage as the start of a step.
func (p *Profiler) countHostTime(stage int) {
	if stage == 0 {
		p.host = append(p.host, timing{})
	}
	if !p.idle.IsZero() {
		p.host[len(p.host)-1].total += time.Since(p.idle)
	}
}

// runInTurn is a plan.Scheduler.
func (p *Profiler) runInTurn(threads, tasks int, task func(thread, index int)) {
	begin := time.Now()
	busy := make([]time.Duration, min(threads, tasks))
	var inTasks time.Duration
	for i := range tasks {
		start := time.Now()
		task(0, i)
		took := time.Since(start)
		busy[slices.Index(busy, slices.Min(busy))] += took
		inTasks += took
	}
	if len(busy) > 1 {
		p.current.shared += inTasks
		p.current.spread += slices.Max(busy)
	}
	p.current.total -= time.Since(begin) - inTasks // That was the profiler's own time.
}
