package feed

import (
	"runtime"
	"sync"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/internal/sampler"
)

// maxGoroutines bounds the goroutines that fill one batch.
const maxGoroutines = 8

// A Reader reads the numbered batches of a job, and allocates nothing to do so.
//
// It fills a batch of a BatchSource in parts, each on a goroutine of its own, and can start
// before the batch is needed. It calls a plain Source only on the caller's goroutine.
type Reader struct {
	data     *Data
	order    sampler.Sampler
	examples []int32 // These are in the batch that was read or started last.

	// These are for a BatchSource.
	parts   []*part
	staged  Batch
	started int64 // This batch is being staged, or it is noBatch.
	filling sync.WaitGroup
}

const noBatch = -1

// A part is the share of each batch that one goroutine fills.
type part struct {
	examples []int32
	batch    Batch
	named    datasets.Batch
	start    chan struct{}
	err      error
}

// NewReader returns a reader of batches of that size. Close it after use.
func NewReader(data *Data, seed uint64, batchSize int) *Reader {
	r := &Reader{
		data:     data,
		order:    data.Order(seed),
		examples: make([]int32, batchSize),
		started:  noBatch,
	}
	if !data.Named() {
		return r
	}
	r.staged = data.NewBatch(batchSize)
	// Even one core gains from two goroutines if the source waits for a disk.
	count := min(max(2, runtime.GOMAXPROCS(0)), maxGoroutines, batchSize)
	for i := range count {
		from, to := batchSize*i/count, batchSize*(i+1)/count
		p := &part{examples: r.examples[from:to:to], batch: data.Part(r.staged, from, to), start: make(chan struct{}, 1)}
		p.named = data.byName(p.batch)
		r.parts = append(r.parts, p)
		go r.serve(p)
	}
	return r
}

func (r *Reader) serve(p *part) {
	for range p.start {
		p.err = r.data.fillNamed(p.examples, p.batch, p.named)
		r.filling.Done()
	}
}

// Start begins to fill a batch in the background, if the source allows that. If the guess
// is wrong and another batch is read, the work is dropped with any error that it met.
func (r *Reader) Start(batch int64) {
	if r.parts == nil || r.started == batch {
		return
	}
	r.filling.Wait()
	r.started = batch
	r.order.Rows(batch, r.examples)
	r.filling.Add(len(r.parts))
	for _, p := range r.parts {
		p.start <- struct{}{}
	}
}

// Read writes the batch with that number.
func (r *Reader) Read(batch int64, into Batch) error {
	if r.parts == nil {
		r.order.Rows(batch, r.examples)
		return r.data.Fill(r.examples, into)
	}
	r.Start(batch)
	r.filling.Wait()
	r.started = noBatch
	for _, p := range r.parts {
		if p.err != nil {
			return p.err
		}
	}
	for i, words := range r.staged {
		copy(into[i], words)
	}
	return nil
}

// Close waits until the source is no longer being called.
func (r *Reader) Close() {
	r.filling.Wait()
	for _, p := range r.parts {
		close(p.start)
	}
}
