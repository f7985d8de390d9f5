package task

import (
	"fmt"
	"slices"
	"sync"

	"github.com/trainer/trainer/dist/session/internal/pb"
	"github.com/trainer/trainer/dist/session/internal/wire"
)

// Variables are a task's named tensors, which all graphs share.
type Variables struct {
	Budget *Budget

	mu    sync.Mutex
	named map[string]*variable
	bytes int
}

// An update replaces a variable's values and never writes to them, so a read is
// whole, and needs no copy.
type variable struct {
	shape  []int
	mu     sync.Mutex
	values []float32
}

// variableOverhead is what a variable is taken to cost besides its values.
const variableOverhead = 512

// Apply reads or updates the variable that n names, and returns its values.
func (s *Variables) Apply(n *wire.Node, in []float32) ([]float32, error) {
	v, made, err := s.find(n, in)
	switch {
	case made || err != nil:
		return in, err
	case !slices.Equal(v.shape, n.Dims):
		return nil, fmt.Errorf("variable %q has shape %v on task %s, but %v in this graph", n.Name, v.shape, s.Budget.Owner, n.Dims)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	switch n.Kind {
	case pb.Kind_KIND_ASSIGN:
		v.values = in
	case pb.Kind_KIND_ASSIGN_ADD:
		sum := make([]float32, len(in))
		for i, old := range v.values {
			sum[i] = old + in[i]
		}
		v.values = sum
	}
	return v.values, nil
}

// find makes the variable, with those values, if it is missing and n may do that.
func (s *Variables) find(n *wire.Node, values []float32) (v *variable, made bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v := s.named[n.Name]; v != nil {
		return v, false, nil
	}
	if n.Kind != pb.Kind_KIND_ASSIGN && n.Kind != pb.Kind_KIND_INITIALIZE {
		return nil, false, fmt.Errorf("variable %q has no value on task %s: no client has called Initialize since the task started or was reset", n.Name, s.Budget.Owner)
	}
	bytes := n.Bytes() + variableOverhead
	if !s.Budget.take(bytes) {
		return nil, false, s.Budget.full(fmt.Sprintf("variable %q", n.Name), bytes)
	}
	if s.named == nil {
		s.named = map[string]*variable{}
	}
	s.bytes += bytes
	s.named[n.Name] = &variable{shape: n.Dims, values: values}
	return nil, true, nil
}

// Drop frees every variable.
func (s *Variables) Drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Budget.take(-s.bytes)
	s.named, s.bytes = nil, 0
}
