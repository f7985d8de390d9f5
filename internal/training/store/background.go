package store

import (
	"runtime"
	"sync/atomic"
)

// slabLen is how many values the background finishes at a time. It is as many as travel
// in one chunk. A smaller share is not worth waking other cores for.
const slabLen = 8 * pieceLen

// background runs a store's passes on other goroutines, so that a server goes on receiving
// meanwhile. Passes run one at a time, in the order in which they were started. An update's
// first slabs can be sent while the later ones are computed.
type background struct {
	arithmetic *arithmetic
	last       chan struct{} // It is closed when the last pass that was started has ended.
	failure    atomic.Pointer[error]
}

// start takes over the vectors of a pass.
func (b *background) start(p pass) {
	outputs := p.outputs()
	for _, output := range outputs {
		output.StartFilling()
	}
	before := b.last
	done := make(chan struct{})
	b.last = done
	go func() {
		if before != nil {
			<-before
		}
		if b.err() == nil {
			b.run(p)
		}
		for _, output := range outputs {
			output.StopFilling()
		}
		p.release()
		close(done)
	}()
}

// outputs returns the vectors of a pass that may be sent before it has ended.
func (p pass) outputs() []*Vector {
	switch {
	case p.old == nil:
		return nil
	case p.change == nil:
		return []*Vector{p.sum}
	}
	return []*Vector{p.sum, p.change}
}

// run stops at the first slab that is not finite, so that none of it is ever sent.
func (b *background) run(p pass) {
	b.arithmetic.begin(p)
	length := len(p.sum.Values)
	for from := 0; from < length; from += slabLen {
		to := min(from+slabLen, length)
		if err := b.arithmetic.run(from, to); err != nil {
			b.failure.Store(&err)
			return
		}
		if p.old != nil {
			p.sum.Filled(0, to)
		}
		if p.change != nil {
			p.change.Filled(0, b.arithmetic.codec.Offset(to))
		}
		runtime.Gosched() // With few threads, this lets the slab leave now.
	}
}

// wait returns when no pass is running. b may be nil.
func (b *background) wait() {
	if b != nil && b.last != nil {
		<-b.last
	}
}

// err returns the error of the pass that failed, if one has. b may be nil.
func (b *background) err() error {
	if b == nil || b.failure.Load() == nil {
		return nil
	}
	return *b.failure.Load()
}
