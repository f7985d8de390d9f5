package cpu

import (
	"fmt"
	"reflect"

	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/memory"
)

// A kernel is an op bound to its memory. Running it allocates nothing.
type kernel func()

// binders holds, for each type of op, the function that makes its kernel.
var binders = map[reflect.Type]func(*program, plan.Op) kernel{}

// register makes bind the source of kernels for ops of type O. The file that holds a kernel
// calls it from init, so a new op needs no edit to any other.
func register[O plan.Op](bind func(*program, O) kernel) {
	binders[reflect.TypeFor[O]()] = func(p *program, op plan.Op) kernel { return bind(p, op.(O)) }
}

func (p *program) bind(op plan.Op) (kernel, error) {
	bind := binders[reflect.TypeOf(op)]
	if bind == nil {
		return nil, fmt.Errorf("cpu: no kernel for %T", op)
	}
	return bind(p, op), nil
}

// minTaskCost is the least work worth handing to another thread, in units of
// about one vector instruction.
const minTaskCost = 8 << 10

// cacheLine is the number of words in a line of the cache.
const cacheLine = 16

// split returns a kernel that shares the items 0 to n among the threads, with one call of do for
// each thread. Each item costs about cost vector instructions.
func (p *program) split(n, cost int, do func(s *scratch, from, to int)) kernel {
	threads := min(n, p.threadsFor(float64(n*cost)))
	return p.splitInto(threads, threads, n, do)
}

// splitFinely is like split, but cuts long work into more calls. A thread whose core is slower, or
// is shared, then leaves some of its calls to the others.
func (p *program) splitFinely(n, cost int, do func(s *scratch, from, to int)) kernel {
	threads := min(n, p.threadsFor(float64(n*cost)))
	return p.splitInto(threads, min(n, threads*tasksPerThread(threads, float64(n*cost))), n, do)
}

func (p *program) splitInto(threads, tasks, n int, do func(s *scratch, from, to int)) kernel {
	task := func(thread, i int) { do(&p.scratch[thread], n*i/tasks, n*(i+1)/tasks) }
	return func() { p.pool.run(max(1, threads), tasks, task) }
}

// tasksPerThread returns how finely each thread's share of work of that cost is worth cutting.
func tasksPerThread(threads int, cost float64) int {
	const most = 16
	if threads <= 1 {
		return 1
	}
	return max(1, min(most, int(cost/(2*minTaskCost))/threads))
}

// threadsFor returns how many threads work of that cost can keep busy.
func (p *program) threadsFor(cost float64) int {
	return max(1, min(len(p.scratch), int(cost/minTaskCost)))
}

const noPart = -1

// scratch is one thread's working memory.
type scratch struct {
	tile       simd.Tile
	indirect   simd.IndirectTile
	ahead      simd.Lookahead
	packedB    []float32
	temp       []float32
	packedPart int      // the columns of B that packedB holds for the running product, or noPart
	touched    uint8    // keeps the compiler from dropping the reads of touch
	_          [64]byte // keeps threads off each other's cache lines
}

// forgetPackedParts is called before each product that uses packedPart.
func (p *program) forgetPackedParts() {
	for i := range p.scratch {
		p.scratch[i].packedPart = noPart
	}
}

// reserveTemp gives every thread's temp at least n values. Kernels call it when they
// are bound, so that running them allocates nothing.
func (p *program) reserveTemp(n int) {
	for i := range p.scratch {
		grow(&p.scratch[i].temp, n)
	}
}

// reservePackedB does the same for packedB.
func (p *program) reservePackedB(n int) {
	for i := range p.scratch {
		grow(&p.scratch[i].packedB, n)
	}
}

func grow(buffer *[]float32, n int) {
	// Loops prefetch past their operands, which must not take the next thread's memory from its core.
	const margin = 1 << 10
	if len(*buffer) < n {
		*buffer = memory.Aligned(n + margin)[:n:n]
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
func roundUp(a, b int) int { return ceilDiv(a, b) * b }
