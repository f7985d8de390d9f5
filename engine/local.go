package engine

import (
	"context"
	"crypto/rand"
	"math"
	"slices"

	"github.com/trainer/trainer/engine/internal/executor"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
	"github.com/trainer/trainer/internal/training/store"
)

// local is the training.Updater of a lone process. It keeps the weights in a store, as a
// parameter server does. But if nothing is compressed, and each step is one batch or the device
// is a GPU, the executor is fused. It keeps the weights on the device and updates them there,
// which gives the same bits sooner.
type local struct {
	task *training.Task

	fused    *executor.Executor // Either this or the store is set.
	store    *store.Store
	pool     store.Pool
	gradient *store.Vector // It has been pushed but not committed.
	borrowed store.Vector  // Its values belong to the executor.
	frozen   []float32

	tables       *store.Tables
	rowGradients []sparse.Rows // They have been pushed but not committed.

	run     string
	step    int64
	batch   int64 // This is the next to compute.
	started bool  // The loop has been given work.
	stop    int64

	save                    func(*training.State) error
	saveEvery, barrierEvery int64
}

func (l *local) Join(context.Context) (training.Spec, int64, error) {
	state, err := l.task.Start(l.task.Spec, rand.Text(), false)
	if err != nil {
		return training.Spec{}, 0, err
	}
	l.run = state.Run
	l.step = state.Step
	l.batch = state.Step * int64(state.Spec.Replicas)
	l.stop = math.MaxInt64
	l.frozen = state.Frozen
	if err := l.loadTables(state); err != nil {
		return training.Spec{}, 0, err
	}
	if l.fused != nil {
		return state.Spec, state.Step, l.fused.SetValues(state.Values)
	}
	var vectors []*store.Vector
	for _, values := range state.Vectors() {
		vectors = append(vectors, l.pool.Copy(values))
	}
	config := store.Config{Spec: state.Spec, Share: state.Spec.Share(0, 1), Pool: &l.pool, Threads: l.task.Threads}
	l.store = store.New(config, state.Step, vectors)
	return state.Spec, state.Step, nil
}

func (l *local) loadTables(state *training.State) error {
	tables := store.NewMemories(state.Spec, sparse.Whole)
	for i, table := range state.Spec.Tables {
		if err := sparse.EachPage(state.Tables[i], state.Spec.RecordVectors(table), tables[i].Append); err != nil {
			return err
		}
	}
	config := store.TablesConfig{Spec: state.Spec, Threads: l.task.Threads}
	l.tables = store.NewTables(config, state.Step, tables)
	return nil
}

func (l *local) Next(ctx context.Context) (training.Work, bool, error) {
	if l.step >= l.stop {
		return training.Work{}, false, nil
	}
	if ctx.Err() != nil {
		if err := l.Checkpoint(); err != nil {
			return training.Work{}, false, err
		}
		return training.Work{}, false, context.Cause(ctx)
	}
	work := training.Work{Batch: l.batch, Step: l.step, NewWeights: l.store != nil && l.betweenSteps()}
	if !l.started {
		l.started = true
		work.Frozen = l.frozen
	}
	return work, true, nil
}

func (l *local) betweenSteps() bool { return l.batch%int64(l.task.Spec.Replicas) == 0 }

func (l *local) Pull(into []float32) { l.store.CopyWeights(into) }

func (l *local) PullRows(_ context.Context, rows []sparse.Rows) (bool, error) {
	l.tables.Lookup(rows)
	return true, nil
}

func (l *local) PushRows(gradients []sparse.Rows) { l.rowGradients = gradients }

func (l *local) LookUpRows(_ context.Context, table int, rows sparse.Rows) error {
	return l.tables.Readers()[table].Lookup(rows)
}

// Push gets a gradient as one bucket, since a lone process has nothing to overlap.
//
// It copies only a step's first gradient, which becomes the sum, or one that must be
// rounded. The store adds each of the others to the sum during Commit, while the device has
// not yet written the next.
func (l *local) Push(_ int, gradient []float32) {
	if l.betweenSteps() || l.task.Spec.Compression != "" {
		l.gradient = l.store.Pack(gradient)
		return
	}
	l.borrowed.Values = gradient
	l.gradient = l.borrowed.Retain()
}

func (l *local) Commit(context.Context) (step, staleness int64, err error) {
	if l.store != nil {
		if _, err := l.store.Commit(l.batch, l.gradient); err != nil {
			return 0, 0, err
		}
	}
	if err := l.tables.Commit(l.batch, l.rowGradients); err != nil {
		return 0, 0, err
	}
	l.batch++
	if !l.betweenSteps() {
		return 0, 0, nil
	}
	l.step++
	isMultiple := func(every int64) bool { return every > 0 && l.step%every == 0 }
	if isMultiple(l.saveEvery) || isMultiple(l.barrierEvery) {
		err = l.Checkpoint()
	}
	return l.step, 0, err
}

func (l *local) StopAt(step int64) { l.stop = min(l.stop, step) }

func (l *local) SaveWith(save func(*training.State) error, every, barrierEvery int64) {
	l.save = save
	l.barrierEvery = barrierEvery
	l.saveEvery = every
}

func (l *local) Checkpoint() error {
	if l.save == nil {
		return nil
	}
	state, err := l.Final()
	if err != nil {
		return err
	}
	return l.save(state)
}

func (l *local) Traffic() training.Traffic { return training.Traffic{} }

func (l *local) Final() (*training.State, error) {
	state := &training.State{Run: l.run, Spec: l.task.Spec, Step: l.step, Frozen: l.frozen, Tables: l.tables.Readers()}
	if l.fused != nil {
		var err error
		state.Values, err = l.fused.Values()
		return state, err
	}
	state.Values = make([]float32, 0, state.Spec.StateLen())
	for _, vector := range l.store.Snapshot() {
		state.Values = append(state.Values, vector.Values...)
		vector.Release()
	}
	return state, nil
}

// variables returns a copy of every variable after the last step.
func (l *local) variables() ([]float32, error) {
	if l.fused != nil {
		return l.fused.Variables()
	}
	return slices.Concat(l.store.Weights().Values, l.frozen), nil
}

func (l *local) Close(_ context.Context, err error) error { return err }
