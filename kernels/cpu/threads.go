package cpu

import (
	"sync/atomic"
	"time"

	"github.com/trainer/trainer/internal/plan"
)

// spinTime is how long a thread looks for work before it gives up its core. It
// spans the gaps between one step's kernels, which are shorter than a wake-up.
const spinTime = 100 * time.Microsecond

// A threadPool runs tasks on its caller and on helper goroutines. Each thread starts
// on the same share of them in every run, so data tends to stay in one core's cache.
//
// It is safe on shared cores: a thread that is done takes from the others' shares,
// so nobody waits for a helper that has no core, and a waiting thread yields to other
// processes on every look. Idle helpers exit, so a pool needs no closing.
type threadPool struct {
	task       func(thread, index int)
	scheduler  plan.Scheduler // if not nil, runs the tasks in place of the threads
	usable     int            // threads that can run at once, which a process may change
	threads    []thread       // the first is the caller
	finished   chan struct{}  // from a helper that ends the last task
	_          [64]byte       // keeps the counter on a cache line of its own
	unfinished atomic.Int32
}

type thread struct {
	// share is the range of unclaimed tasks. Its low 32 bits are the start, and its high ones the end.
	share   atomic.Uint64
	running atomic.Bool
	main    func()   // made once, so that starting it allocates nothing
	_       [64]byte // keeps threads off each other's cache lines
}

func newThreadPool(threads int) *threadPool {
	p := &threadPool{usable: 1, finished: make(chan struct{}, 1), threads: make([]thread, threads)}
	for i := range p.threads {
		t := &p.threads[i]
		t.main = func() {
			for poll(t.hasWork) {
				if p.work(i) {
					p.finished <- struct{}{}
				}
			}
			t.running.Store(false)
		}
	}
	return p
}

// run returns once task has been called for each index below n, by about that many threads.
func (p *threadPool) run(threads, n int, task func(thread, index int)) {
	threads = min(threads, n, p.usable)
	if p.scheduler != nil {
		p.scheduler(threads, n, task)
		return
	}
	if threads == 1 {
		for i := range n {
			task(0, i)
		}
		return
	}
	p.task = task
	p.unfinished.Store(int32(n))
	for i := range threads {
		t := &p.threads[i]
		from, to := n*i/threads, n*(i+1)/threads
		t.share.Store(uint64(to)<<32 | uint64(from))
		if i > 0 && !t.running.Load() {
			t.running.Store(true)
			go t.main()
		}
	}
	if !p.work(0) {
		poll(func() bool { return p.unfinished.Load() == 0 })
		<-p.finished
	}
}

func (t *thread) hasWork() bool {
	share := t.share.Load()
	return uint32(share) < uint32(share>>32)
}

// claim takes the share's first task for its owner, or its last for another thread.
func (t *thread) claim(owner bool) (index int, ok bool) {
	for {
		share := t.share.Load()
		from, to := uint32(share), uint32(share>>32)
		switch {
		case from == to:
			return 0, false
		case owner && t.share.CompareAndSwap(share, share+1):
			return int(from), true
		case !owner && t.share.CompareAndSwap(share, share-1<<32):
			return int(to - 1), true
		}
	}
}

// work claims and runs tasks, and reports whether it ended the last one.
func (p *threadPool) work(thread int) bool {
	for i := range p.threads {
		t := &p.threads[(thread+i)%len(p.threads)]
		for {
			index, ok := t.claim(i == 0)
			if !ok {
				break
			}
			p.task(thread, index)
			if p.unfinished.Add(-1) == 0 {
				return true
			}
		}
	}
	return false
}

// poll calls ready until it returns true, and reports whether it did within spinTime.
func poll(ready func() bool) bool {
	for start := time.Now(); time.Since(start) < spinTime; yield() {
		for range 200 {
			if ready() {
				return true
			}
		}
	}
	return false
}
