// Package worker drives a protocol.Node over gRPC, and presents it to the training loop
// as a training.Updater. Chiefs and evaluators use it too. The node runs on the loop's
// goroutine, whenever the loop is waiting for something.
package worker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"runtime"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/protocol"
	"github.com/trainer/trainer/internal/training"
)

// Config is a node's place in the cluster. It is a job.Cluster.
type Config struct {
	// Node lacks what only the task knows, and Connect fills that in.
	Node    protocol.NodeConfig
	Servers []string    // The address of each ps.
	Chief   string      // How to name the chief in messages.
	TLS     *tls.Config // It is nil for no TLS.
}

// Role returns what the node does.
func (c Config) Role() training.Role { return c.Node.Role }

// Connect returns the node's Updater, which starts to dial when it is first used.
func (c Config) Connect(task *training.Task) training.Updater {
	c.Node.Shards = len(c.Servers)
	c.Node.Spec = task.Spec
	c.Node.Arithmetic = task.Arithmetic
	c.Node.DataDescription = task.DataDescription
	c.Node.Resume = task.Resume
	c.Node.SavesMoments = task.SavesMoments
	c.Node.Threads = task.Threads
	c.Node.NewSpool = spoolIn(task.SpoolDir)
	return &updater{
		config:     c,
		task:       task,
		node:       protocol.NewNode(c.Node),
		sessions:   make([]*session, len(c.Servers)),
		whyAbsent:  make([]string, len(c.Servers)),
		events:     make(chan event, 4*len(c.Servers)),
		closing:    make(chan struct{}),
		ticker:     time.NewTicker(protocol.TickEvery),
		tickedAt:   time.Now(),
		saveResult: make(chan error, 1),
	}
}

// An updater turns gradients into weights on the parameter servers. training.Updater
// describes its exported methods.
type updater struct {
	config Config
	task   *training.Task
	node   *protocol.Node

	sessions  []*session    // The current one with each shard.
	whyAbsent []string      // What to say of each shard if the node has to wait for it.
	events    chan event    // News from the sessions' goroutines.
	closing   chan struct{} // It is closed once nothing reads events.

	ticker      *time.Ticker
	tickedAt    time.Time
	meter       meter
	workGivenAt time.Time // When Next last returned a batch.

	save       func(*training.State) error
	saveResult chan error

	// These hold the node's answers, for the training loop to collect.
	joined  *protocol.Joined
	compute *protocol.Compute
	pulled  *protocol.Pulled
	applied *protocol.Applied
	score   *protocol.Score
	final   *training.State
	exit    *protocol.Exit

	begun       bool // The node's Begin has been called.
	interrupted bool // The node's Interrupt has been called.
}

func (u *updater) Join(ctx context.Context) (training.Spec, int64, error) {
	if err := u.runUntil(ctx, func() bool { return u.joined != nil }); err != nil {
		return training.Spec{}, 0, err
	}
	joined := u.joined
	computes := u.config.Role() != training.Evaluator
	if joined.Spec.Sync && computes && joined.Arithmetic != u.task.Arithmetic {
		u.task.Log.Warn(
			"this node's kernels are not the chief's, so the weights will depend on which node computes which batch",
			"here", u.task.Arithmetic, "chief", joined.Arithmetic)
	}
	return joined.Spec, joined.Step, nil
}

func (u *updater) Next(ctx context.Context) (training.Work, bool, error) {
	if !u.begun {
		u.begun = true
		u.node.Begin()
	}
	if err := u.helpFetch(ctx); err != nil {
		return training.Work{}, false, err
	}
	u.compute = nil
	u.node.Want()
	asked := time.Now()
	err := u.awaitWork(ctx)
	if err != nil || u.final != nil {
		return training.Work{}, false, err
	}
	u.meter.noteBatch(asked)
	u.workGivenAt = time.Now()
	work := training.Work{
		Batch:      u.compute.Batch,
		Step:       u.compute.Step,
		NewWeights: u.compute.Weights != nil,
		Frozen:     u.compute.Frozen,
	}
	return work, true, nil
}

// awaitWork waits for a batch or for the job's end. An evaluator scores meanwhile. It does so
// here, and not as an action is performed, because a score may have to wait for rows.
func (u *updater) awaitWork(ctx context.Context) error {
	for {
		err := u.runUntil(ctx, func() bool { return u.compute != nil || u.final != nil || u.score != nil })
		if err != nil || u.compute != nil || u.final != nil {
			return err
		}
		score := u.score
		u.score = nil
		err = u.task.Score(score.Step, score.Variables)
		if err != nil && !errors.Is(err, training.ErrTablesGone) {
			u.node.Leave(err)
		}
	}
}

func (u *updater) Pull(into []float32) { u.node.Assemble(into, u.compute.Weights) }

func (u *updater) Push(first int, bucket []float32) {
	defer u.meter.waitedSince(time.Now())
	u.applied = nil
	u.node.Push(first, bucket)
	u.performActions()
	// With one thread, this lets the bucket leave before the loop goes on computing.
	runtime.Gosched()
}

func (u *updater) Commit(ctx context.Context) (step, staleness int64, err error) {
	defer u.meter.waitedSince(time.Now())
	if err := u.runUntil(ctx, func() bool { return u.applied != nil }); err != nil {
		return 0, 0, err
	}
	return u.applied.Step, u.applied.Staleness, nil
}

func (u *updater) StopAt(step int64) { u.node.StopAt(step) }

func (u *updater) SaveWith(save func(*training.State) error, every, barrierEvery int64) {
	u.save = save
	u.node.SaveEvery(every)
	u.node.BarrierEvery(barrierEvery)
}

func (u *updater) Checkpoint() error {
	u.node.Checkpoint()
	return nil
}

func (u *updater) Final() (*training.State, error) { return u.final, nil }

// byeTime is how long Close waits for the shards to read the node's goodbye.
const byeTime = 250 * time.Millisecond

func (u *updater) Close(ctx context.Context, err error) error {
	u.node.Leave(err)
	exitErr := u.runUntil(ctx, func() bool { return false })
	u.ticker.Stop()
	close(u.closing)

	// A shard ends the session when it reads the goodbye.
	deadline, cancel := context.WithTimeout(context.Background(), byeTime)
	defer cancel()
	for _, s := range u.sessions {
		select {
		case <-s.ended:
		case <-deadline.Done():
		}
		s.cancel()
	}
	return cmp.Or(err, exitErr)
}
