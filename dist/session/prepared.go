package session

import (
	"context"
	"errors"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/dist/session/internal/wire"
)

// A prepared is a request that the cluster has compiled. It serves one run at a
// time, so runs that overlap each have their own.
type prepared struct {
	*wire.Remote
	fed     map[*gorgonia.Node]bool
	fetches []*gorgonia.Node
	// These are as in request.
	feeds   []*gorgonia.Node
	results map[*gorgonia.Node]int
}

// take returns an idle graph for these feeds and fetches, or prepares one.
func (s *Session) take(ctx context.Context, feeds map[*gorgonia.Node]wire.Value, fetches []*gorgonia.Node) (*prepared, error) {
	if p := s.idle.take(feeds, fetches); p != nil {
		return p, nil
	}
	fed := map[*gorgonia.Node]bool{}
	for n := range feeds {
		fed[n] = true
	}
	r, err := s.graph.translate(fed, fetches)
	if err != nil {
		return nil, err
	}
	remote, err := s.prepare(ctx, r)
	if err != nil {
		return nil, err
	}
	return &prepared{remote, fed, fetches, r.feeds, r.results}, nil
}

// prepare sends a request. If a server is full, this session's idle graphs make room.
func (s *Session) prepare(ctx context.Context, r *request) (*wire.Remote, error) {
	r.SoftPlacement = s.options.SoftPlacement
	remote, err := wire.Open(ctx, s.life, s.master, r.Graph)
	if errors.Is(err, wire.ErrFull) && s.idle.drain() {
		// Each try waits a moment on the server, which may be slow to free them.
		for tries := 0; tries < 3 && errors.Is(err, wire.ErrFull); tries++ {
			remote, err = wire.Open(ctx, s.life, s.master, r.Graph)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := s.logPlacement(r.lines, remote.Ready); err != nil {
		remote.Close()
		return nil, err
	}
	return remote, nil
}

// decode gives each fetch its own tensor.
func (p *prepared) decode(values []wire.Value) (_ []*tensor.Dense, err error) {
	results, given := make([]*tensor.Dense, len(p.fetches)), make([]bool, len(values))
	for i, n := range p.fetches {
		at, ok := p.results[n]
		if !ok {
			continue
		}
		v := values[at]
		if given[at] { // results must not share memory
			v.Floats = slices.Clone(v.Floats)
		}
		if results[i], err = decode(n, v); err != nil {
			return nil, err
		}
		given[at] = true
	}
	return results, nil
}

// maxIdle bounds the graphs that a session keeps between runs.
const maxIdle = 32

// A pool holds idle graphs, with the longest unused first.
type pool struct {
	mu   sync.Mutex
	idle []*prepared
}

func (p *pool) take(feeds map[*gorgonia.Node]wire.Value, fetches []*gorgonia.Node) *prepared {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(g *prepared) bool { return g.Err() != nil })
	for i, g := range slices.Backward(p.idle) {
		if g.serves(feeds, fetches) {
			p.idle = slices.Delete(p.idle, i, i+1)
			return g
		}
	}
	return nil
}

func (g *prepared) serves(feeds map[*gorgonia.Node]wire.Value, fetches []*gorgonia.Node) bool {
	for n := range feeds {
		if !g.fed[n] {
			return false
		}
	}
	return len(feeds) == len(g.fed) && slices.Equal(fetches, g.fetches)
}

func (p *pool) put(g *prepared) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle = append(p.idle, g); len(p.idle) > maxIdle {
		p.idle[0].Close()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}

// drain closes every idle graph, and reports whether there was one.
func (p *pool) drain() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, g := range p.idle {
		g.Close()
	}
	had := len(p.idle) > 0
	p.idle = nil
	return had
}
