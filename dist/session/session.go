// Package session runs Gorgonia graphs across the devices of a cluster, as
// TensorFlow 1's tf.train.Server and tf.Session do.
//
// Servers wait: start them with [NewServer], or with the serve command. A client
// makes a graph with [Build], pins parts of it to tasks, and [Connect]s to any one
// server, which becomes its master. For each set of feeds and fetches the master
// cuts the graph by task, each task compiles its part once, and tensors then pass
// directly between the tasks. Variables stay on their task, and clients share them
// by name.
package session

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/dist/session/internal/wire"
)

// Options configure a Session. The zero value is usable.
type Options struct {
	// SoftPlacement moves a node whose device is missing to that task's CPU.
	SoftPlacement bool
	// PlacementLog is told where each node runs, when it is first placed:
	//
	//	add: (Add): /job:worker/replica:0/task:1/device:CPU:0
	PlacementLog io.Writer
	// Seed decides the starting weights of layers, and the masks of dropout.
	Seed uint64
	// TLS secures the connection; see dist.MutualTLS. Nil means none.
	TLS *tls.Config
}

// Feeds give nodes their values for one run. A value is a tensor of the node's type
// and shape, a slice of its size, or for a scalar a plain float32, string or integer.
// Any node can be fed but a group or a float32 gorgonia.NewConstant, and what it
// depends on is then not computed.
type Feeds map[*gorgonia.Node]any

// A Session runs one Graph through a master. Many goroutines may use it at once:
// up to 8 runs overlap, and more wait their turn.
type Session struct {
	graph   *Graph
	master  wire.Peer
	options Options
	life    context.Context
	end     context.CancelCauseFunc
	runs    atomic.Uint64
	running chan struct{} // holds one for each run under way
	idle    pool

	logging sync.Mutex
	logged  map[string]bool
}

const (
	// connectTimeout is for a port that is open and silent.
	connectTimeout = 4 * time.Second
	// maxRunning bounds the copies of a graph that one session makes the servers hold.
	maxRunning = 8
)

// Connect opens a session with the server at target, which is grpc://host:port or
// host:port. It fails within 5 seconds if none is there. ctx bounds only this call.
func Connect(ctx context.Context, target string, g *Graph, options Options) (*Session, error) {
	address := strings.TrimPrefix(target, "grpc://")
	if checkAddress(address) != nil {
		return nil, fmt.Errorf("target %q is not grpc://host:port", target)
	}
	if g == nil || !g.built {
		return nil, errors.New("a session needs a graph that Build has returned")
	}
	s := &Session{
		graph: g, master: wire.Peer{Address: address, TLS: options.TLS}, options: options,
		running: make(chan struct{}, maxRunning), logged: map[string]bool{},
	}
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("cannot reach %v: no answer in %v", s.master, connectTimeout))
	defer cancel()
	if _, err := s.master.ListDevices(ctx, false); err != nil {
		return nil, err
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s, nil
}

// Close ends the session's runs, and makes the servers free its graphs. Variables
// stay. The same happens if the process ends.
func (s *Session) Close() {
	s.end(errors.New("the session is closed"))
	s.idle.drain()
}

// Devices returns the names of every task's devices. All tasks must be up.
func (s *Session) Devices(ctx context.Context) ([]string, error) {
	if err := context.Cause(s.life); err != nil {
		return nil, err
	}
	return s.master.ListDevices(ctx, true)
}

// Reset frees every variable on every task, whichever client made it.
func (s *Session) Reset(ctx context.Context) error {
	if err := context.Cause(s.life); err != nil {
		return err
	}
	return s.master.DropVariables(ctx, true)
}

// Run computes the fetches, and only what they need. It returns a value for each,
// which is nil for a Group. A scalar's Data is a plain float32, string or integer.
//
// A run that fails or is cancelled may have made some of its updates. The session
// stays usable.
func (s *Session) Run(ctx context.Context, feeds Feeds, fetches ...*gorgonia.Node) ([]*tensor.Dense, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	fed, err := s.graph.encodeFeeds(feeds)
	if err != nil {
		return nil, err
	}
	fetches = slices.Clone(fetches)
	for i, n := range fetches {
		if fetches[i], err = s.graph.find(n); err != nil {
			return nil, err
		}
	}
	select {
	case s.running <- struct{}{}:
		defer func() { <-s.running }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	p, err := s.take(ctx, fed, fetches)
	if err != nil {
		return nil, err
	}
	values := make([]wire.Value, len(p.feeds))
	for i, n := range p.feeds {
		values[i] = fed[n]
	}
	if values, err = p.Run(ctx, rand.NewPCG(s.options.Seed, s.runs.Add(1)).Uint64(), values); err != nil {
		return nil, err
	}
	s.idle.put(p)
	return p.decode(values)
}
