package cpu

import (
	"sync/atomic"
	"time"
)

// patience is how long a thread looks for work before it gives up its core. It
// spans the gaps between one step's kernels, which are shorter than a wake-up.
const patience = 100 * time.Microsecond

// A pool runs tasks on its caller and on helper goroutines. It is safe on shared
// cores: tasks are claimed, not assigned, so nobody waits for a helper that has
// no core, and a waiting thread yields to other processes on every look. Idle
// helpers exit, so a pool needs no closing.
type pool struct {
	task       func(thread, index int)
	unclaimed  atomic.Int32
	unfinished atomic.Int32
	finished   chan struct{} // from a helper that ends the last task
	helpers    []helper
}

type helper struct {
	running atomic.Bool
	main    func() // made once, so that starting it allocates nothing
}

func newPool(threads int) *pool {
	p := &pool{finished: make(chan struct{}, 1), helpers: make([]helper, threads-1)}
	for i := range p.helpers {
		p.helpers[i].main = func() {
			for poll(&p.unclaimed, false) {
				if p.work(i + 1) {
					p.finished <- struct{}{}
				}
			}
			p.helpers[i].running.Store(false)
		}
	}
	return p
}

// run returns once task has been called for each index below n.
func (p *pool) run(n int, task func(thread, index int)) {
	if n == 1 {
		task(0, 0)
		return
	}
	p.task = task
	p.unfinished.Store(int32(n))
	p.unclaimed.Store(int32(n))
	for i := range min(n-1, len(p.helpers)) {
		if h := &p.helpers[i]; !h.running.Load() {
			h.running.Store(true)
			go h.main()
		}
	}
	if !p.work(0) {
		poll(&p.unfinished, true)
		<-p.finished
	}
}

// work claims and runs tasks, and reports whether it ended the last one.
func (p *pool) work(thread int) bool {
	for {
		n := p.unclaimed.Load()
		if n == 0 {
			return false
		}
		if p.unclaimed.CompareAndSwap(n, n-1) {
			p.task(thread, int(n-1))
			if p.unfinished.Add(-1) == 0 {
				return true
			}
		}
	}
}

// poll reports whether the counter became zero, or non-zero, within patience.
func poll(counter *atomic.Int32, zero bool) bool {
	for start := time.Now(); time.Since(start) < patience; yield() {
		for range 200 {
			if (counter.Load() == 0) == zero {
				return true
			}
		}
	}
	return false
}
