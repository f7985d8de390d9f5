package store

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/trainer/trainer/internal/support/memory"
)

// A Vector is one store's share of the weights, of a gradient or of a moment. It must
// not change while it has more than one holder. That lets a parameter server send its
// weights without copying them, because an update makes a new Vector.
type Vector struct {
	Values  []float32
	holders atomic.Int32
	pool    *Pool
	varying bool // It came from GetVarying.
	filling filling
}

// Retain adds a holder.
func (v *Vector) Retain() *Vector {
	v.holders.Add(1)
	return v
}

// Release removes a holder. A nil Vector has none. Only a Vector from a Pool is reused.
func (v *Vector) Release() {
	if v == nil || v.holders.Add(-1) > 0 || v.pool == nil {
		return
	}
	p := v.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if v.varying {
		p.varying = append(p.varying, v)
		return
	}
	for i := range p.lists {
		if list := &p.lists[i]; list.length == len(v.Values) {
			list.free = append(list.free, v)
			return
		}
	}
}

// Release releases each of the vectors.
func Release(vectors []*Vector) {
	for _, v := range vectors {
		v.Release()
	}
}

// A Pool reuses vectors of the last two lengths that it was asked for. In a job those are
// a share of the weights and its packed form. Any goroutine may use it.
type Pool struct {
	mu      sync.Mutex
	lists   [2]freeList // The one that was used last comes first.
	varying []*Vector   // These are free for GetVarying.
}

type freeList struct {
	length int
	free   []*Vector
}

// Get returns a vector with one holder and undefined values.
func (p *Pool) Get(length int) *Vector {
	p.mu.Lock()
	defer p.mu.Unlock()
	list := &p.lists[0]
	if list.length != length {
		p.lists[0], p.lists[1] = p.lists[1], p.lists[0]
	}
	if list.length != length {
		*list = freeList{length: length}
	}

	var v *Vector
	if n := len(list.free); n > 0 {
		v = list.free[n-1]
		list.free = list.free[:n-1]
	} else {
		v = &Vector{Values: memory.Aligned(length), pool: p}
	}
	v.filling.reset(false)
	return v.Retain()
}

// GetVarying is Get for a length that is seldom the same twice, such as that of a batch's rows.
func (p *Pool) GetVarying(length int) *Vector {
	p.mu.Lock()
	defer p.mu.Unlock()
	v := &Vector{pool: p, varying: true}
	if len(p.varying) > 0 {
		// If none is large enough, one is replaced, so that the pool does not grow.
		i := max(0, slices.IndexFunc(p.varying, func(free *Vector) bool { return cap(free.Values) >= length }))
		v = p.varying[i]
		p.varying = slices.Delete(p.varying, i, i+1)
	}
	if cap(v.Values) < length {
		v.Values = make([]float32, length+length/8)
	}
	v.Values = v.Values[:length]
	v.filling.reset(false)
	return v.Retain()
}

// Copy returns a vector that holds values.
func (p *Pool) Copy(values []float32) *Vector {
	v := p.Get(len(values))
	copy(v.Values, values)
	return v
}
