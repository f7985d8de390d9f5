package store

import "sync"

// A vector may be handed on before it is written, so that its first values can cross the
// network while the rest are computed. Its writer calls StartFilling, then Filled as it
// goes, and last StopFilling. A reader of such a vector calls Await before it looks at any value.

// filling is how much of a vector has been written.
type filling struct {
	mu      sync.Mutex
	changed sync.Cond

	partial  bool // Only the values in the range below have been written.
	from, to int
	stopped  bool
}

func (f *filling) reset(partial bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changed.L = &f.mu
	f.partial = partial
	f.from = 0
	f.to = 0
	f.stopped = false
}

// StartFilling says that no value has been written yet.
func (v *Vector) StartFilling() { v.filling.reset(true) }

// Filled says that the values in a range have been written. It must include any earlier range.
func (v *Vector) Filled(from, to int) {
	f := &v.filling
	f.mu.Lock()
	defer f.mu.Unlock()
	f.from = from
	f.to = to
	f.changed.Broadcast()
}

// StopFilling says that no more values will be written.
func (v *Vector) StopFilling() {
	f := &v.filling
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
	f.changed.Broadcast()
}

// Await waits until the values in a range have been written. It returns false if they never will be.
func (v *Vector) Await(from, to int) bool {
	f := &v.filling
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.partial && (from < f.from || to > f.to) {
		if f.stopped {
			return false
		}
		f.changed.Wait()
	}
	return true
}
