// Package store turns gradients into weights: it sums a step's gradients in the
// order of their batches, and then updates. A parameter server keeps its shard in a
// Store, and a lone process in sync mode keeps the whole model in one. So the two
// give the same bits by running the same code.
//
// This file decides what is added to what. pass.go does the arithmetic, and loop.go shares
// that among threads. background.go lets a server go on meanwhile.
package store

import (
	"slices"

	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/compress"
)

// Config is what a Store is made from.
type Config struct {
	Spec  training.Spec // It must be resolved.
	Share training.Share
	Pool  *Pool
	// Threads share the arithmetic. If it is nil, one thread does it all.
	Threads plan.Threaded
	// Background lets Commit return before its arithmetic is done, if the share is large.
	// The store's vectors must then be read through Await, and its errors come from Err.
	Background bool
}

// A Store holds a share of a job's weights, with their moments. It applies each batch
// exactly once. One goroutine at a time may use it.
type Store struct {
	config     Config
	arithmetic *arithmetic
	background *background // It is nil if Commit does the arithmetic itself.
	copies     *copies

	step    int64
	weights *Vector
	moments []*Vector
	// In sync mode, previous holds the weights of the step before. They are needed
	// when a worker dies after its gradient has reached only some of the shards.
	previous *Vector
	// With compression, changes holds the last few updates in packed form, oldest first.
	changes []*Vector

	// Every batch below floor has been committed, and so have those in ahead. In sync
	// mode, sum is the sum of this step's gradients below floor, and ahead holds the
	// gradients that wait for their turn.
	floor int64
	ahead map[int64]*Vector
	sum   *Vector
}

// New returns a store at a step. It takes over state, which is the weights and then each moment.
func New(config Config, step int64, state []*Vector) *Store {
	s := &Store{
		config:     config,
		arithmetic: newArithmetic(config, state[1:]),
		copies:     newCopies(config),
		step:       step,
		weights:    state[0],
		moments:    state[1:],
		floor:      step * int64(config.Spec.Replicas),
		ahead:      map[int64]*Vector{},
	}
	if config.Background && config.Share.Len >= slabLen {
		s.background = &background{arithmetic: s.arithmetic}
	}
	return s
}

// Spec returns the job.
func (s *Store) Spec() training.Spec { return s.config.Spec }

// Step returns the number of updates so far.
func (s *Store) Step() int64 { return s.step }

// Weights returns the current weights. Retain them to keep them past the next Commit.
func (s *Store) Weights() *Vector { return s.weights }

// Previous returns the weights of the step before. It returns nil in async mode, and
// before the store's first update.
func (s *Store) Previous() *Vector { return s.previous }

// Changes returns the packed changes that lead from the weights of one step to those of a
// later one. It returns nil unless it has them all. Retain them to keep them.
func (s *Store) Changes(from, to int64) []*Vector {
	oldest := s.step - int64(len(s.changes))
	if from < oldest || from >= to || to > s.step {
		return nil
	}
	return s.changes[from-oldest : to-oldest]
}

// Has reports whether the batch has been committed.
func (s *Store) Has(batch int64) bool {
	_, isAhead := s.ahead[batch]
	return isAhead || batch < s.floor
}

// Waiting returns the number of batches that were committed before an earlier one.
func (s *Store) Waiting() int { return len(s.ahead) }

// StepOf returns the number of updates that come before a batch in sync mode.
func (s *Store) StepOf(batch int64) int64 { return batch / int64(s.config.Spec.Replicas) }

// Commit takes over the packed gradient of a batch that the store does not have. It returns
// the number of the update that the batch is part of. In sync mode the batch must
// belong to the current step. After an error the weights are still the old ones.
func (s *Store) Commit(batch int64, gradient *Vector) (step int64, err error) {
	step = s.step + 1
	if s.config.Spec.Sync {
		return step, s.commitInOrder(batch, gradient)
	}
	s.ahead[batch] = nil
	for s.Has(s.floor) {
		delete(s.ahead, s.floor)
		s.floor++
	}
	return step, s.add(gradient, true)
}

// commitInOrder adds every gradient whose turn has come.
func (s *Store) commitInOrder(batch int64, gradient *Vector) error {
	s.ahead[batch] = gradient
	for s.Has(s.floor) {
		next := s.ahead[s.floor]
		delete(s.ahead, s.floor)
		s.floor++
		endsStep := s.StepOf(s.floor) > s.step
		if err := s.add(next, endsStep); err != nil {
			return err
		}
	}
	return nil
}

// add takes over a gradient and adds it to the sum. If that ends the step, it updates too.
func (s *Store) add(gradient *Vector, endsStep bool) error {
	compressed := s.config.Spec.Compression != ""
	p := pass{step: s.step, gradient: gradient}
	if s.sum == nil && compressed {
		s.sum = s.config.Pool.Get(s.config.Share.Len)
		p.clearsSum = true
	}
	if s.sum == nil {
		// A step's first gradient becomes its sum.
		s.sum = gradient
		p.gradient = nil
	}
	if p.gradient == nil && !endsStep {
		return nil
	}
	p.sum = s.sum.Retain()
	if !endsStep {
		return s.run(p)
	}
	return s.update(p)
}

// update runs the last pass of a step. That writes the new weights over the sum, so that
// the old ones never change.
func (s *Store) update(p pass) error {
	next := s.sum
	s.sum = nil
	p.old = s.weights.Retain()
	var change *Vector
	if s.config.Spec.Compression != "" {
		change = s.config.Pool.Get(s.config.Share.Codec.Words())
		p.change = change.Retain()
	}
	if err := s.run(p); err != nil {
		next.Release()
		change.Release()
		return err
	}
	s.advance(next, change)
	return nil
}

// run releases the vectors of the pass when it is done.
func (s *Store) run(p pass) error {
	if s.background != nil {
		s.background.start(p)
		return nil
	}
	defer p.release()
	s.arithmetic.begin(p)
	return s.arithmetic.run(0, s.config.Share.Len)
}

// advance takes over the weights of the next step, and their change if they have one.
func (s *Store) advance(weights, change *Vector) {
	if s.config.Spec.Sync {
		s.previous.Release()
		s.previous = s.weights
	} else {
		s.weights.Release()
	}
	s.weights = weights
	s.step++
	if change == nil {
		return
	}
	if len(s.changes) == compress.MaxChanges(s.config.Spec.Compression) {
		s.changes[0].Release()
		s.changes = slices.Delete(s.changes, 0, 1)
	}
	s.changes = append(s.changes, change)
}

// Err returns the error of any arithmetic that has failed in the background so far. The
// store is then good only for closing.
func (s *Store) Err() error { return s.background.err() }

// Snapshot returns the weights and then a copy of each moment, for the caller to release.
// It waits for the background, and returns nil if Err is then set.
func (s *Store) Snapshot() []*Vector {
	s.background.wait()
	if s.Err() != nil {
		return nil
	}
	state := []*Vector{s.weights.Retain()}
	for _, moment := range s.moments {
		state = append(state, s.config.Pool.Copy(moment.Values))
	}
	return state
}

// Close releases every vector that the store holds.
func (s *Store) Close() {
	s.background.wait()
	s.weights.Release()
	s.previous.Release()
	s.sum.Release()
	Release(s.moments)
	Release(s.changes)
	for _, gradient := range s.ahead {
		gradient.Release()
	}
}
