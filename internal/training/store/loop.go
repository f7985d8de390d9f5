package store

import "github.com/trainer/trainer/internal/plan"

// A loop shares some work on a range of a vector among the store's threads. The work must
// treat each of the codec's blocks by itself, so that no result depends on where the
// threads' parts are cut. Running a loop allocates nothing.
type loop struct {
	threads plan.Threaded // Without it, the caller does all the work.
	block   int
	work    func(from, to int)
	part    func(from, to int) // This is runPart, made into a function once.

	from, to int // This is the running range.
}

func newLoop(config Config, work func(from, to int)) *loop {
	l := &loop{threads: config.Threads, block: config.Share.Codec.BlockLen(), work: work}
	l.part = l.runPart
	return l
}

// run takes a range that cuts no block.
func (l *loop) run(from, to int) {
	if l.threads == nil {
		l.work(from, to)
		return
	}
	l.from = from
	l.to = to
	l.threads.Share(to-from, l.part)
}

// runPart takes a part that counts from the start of the range. It works on the blocks
// that start within that part.
func (l *loop) runPart(from, to int) { l.work(l.nextBlock(from), l.nextBlock(to)) }

func (l *loop) nextBlock(offset int) int {
	blocks := (offset + l.block - 1) / l.block
	return min(l.from+blocks*l.block, l.to)
}
