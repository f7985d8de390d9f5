package plan

// A Program is a plan loaded on a device. The arena starts with undefined
// contents. One goroutine at a time may use it.
type Program interface {
	// Host returns the host's memory for b. On a CPU that is the arena itself, and on
	// a GPU it is a staging copy. Call it again after each Upload, before writing.
	Host(b Buffer) ([]float32, error)
	// Upload makes the device see what was written to Host(b).
	Upload(b Buffer) error
	// Download waits for earlier work and returns b's values in Host(b).
	Download(b Buffer) ([]float32, error)
	// Run starts a stage. It does not keep args. If it fails, the stage may have run
	// in part, and the program is good only for closing.
	Run(stage int, args *Args) error
	Close() error
}

// A Selective is a Program that chose among its device's kernels as it was loaded.
type Selective interface {
	// Arithmetic names the kernels that it chose, in place of the device's name for all of them.
	Arithmetic() string
	// Fallback says why it had to take slower kernels, or is nil.
	Fallback() error
}

// A Threaded is a Program that runs on the host's cores, and lends its threads between stages.
type Threaded interface {
	// Share cuts an element-wise loop over n values into parts, and returns once work has
	// been called for each of them.
	Share(n int, work func(from, to int))
}

// A Scheduler calls task for each index below tasks, on up to that many threads.
type Scheduler func(threads, tasks int, task func(thread, index int))

// A Schedulable is a Program that can leave its tasks to a profiler.
type Schedulable interface {
	// Schedule makes the program use a Scheduler in place of its own threads.
	Schedule(Scheduler)
}

// A Queued is a device that works while the host goes on: the Run of its programs
// returns before the stage is done.
type Queued interface {
	// Queues does nothing. It only marks the device.
	Queues()
}

// An Overlapping is a Program that can copy to and from the host while its stages run.
type Overlapping interface {
	// StartDownload begins to copy b, as the stages so far will leave it. Later stages do not wait
	// for the copy, so nothing may write to b until it is finished.
	StartDownload(b Buffer) error
	// FinishDownload waits for that copy alone, and returns b's values in Host(b). Copies finish in
	// the order in which they were started, so after a wait for the last the others need none.
	FinishDownload(b Buffer) ([]float32, error)
	// DoubleBuffer lets each later Upload of b cross to the device while earlier stages run. Host(b)
	// then gives two pieces of memory in turn, so all of b must be written for each Upload.
	DoubleBuffer(b Buffer) error
}

// Write copies values into b.
func Write(p Program, b Buffer, values []float32) error {
	host, err := p.Host(b)
	if err != nil {
		return err
	}
	copy(host, values)
	return p.Upload(b)
}
