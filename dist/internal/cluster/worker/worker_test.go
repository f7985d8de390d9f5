package worker

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/dist/internal/cluster/protocol"
	"github.com/trainer/trainer/dist/internal/cluster/ps"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/training"
)

var silent = slog.New(slog.DiscardHandler)

// startServers runs shards on loopback until the test ends, and returns their addresses.
func startServers(t *testing.T, count int) (addresses []string) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for index := range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		addresses = append(addresses, listener.Addr().String())
		config := ps.Config{Log: silent, Shard: protocol.ShardConfig{Index: index, Count: count, StopGrace: time.Second}}
		running.Go(func() { _, _ = ps.Serve(t.Context(), listener, config) })
	}
	return addresses
}

func TestFrozenValuesReachEveryNodeOverGRPC(t *testing.T) {
	// The first of three shards gets none of the two frozen values.
	frozen := []float32{8, 9}
	spec := training.Spec{Weights: 3, Frozen: 2, Rule: optim.SGD, Schedule: optim.Constant, LearningRate: 1, Steps: 4}
	servers := startServers(t, 3)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	join := func(role training.Role, task training.Task) training.Updater {
		task.Spec = spec
		task.Log = silent
		node := protocol.NodeConfig{Role: role, ScoreEvery: time.Hour}
		u := Config{Servers: servers, Node: node}.Connect(&task)
		_, _, err := u.Join(ctx)
		require.NoError(t, err)
		return u
	}
	finishBatch := func(u training.Updater) error {
		u.Pull(make([]float32, 3))
		u.Push(0, []float32{1, 1, 1})
		_, _, err := u.Commit(ctx)
		return err
	}
	// train does one batch, and returns the frozen values that came with it.
	train := func(u training.Updater) []float32 {
		work, ok, err := u.Next(ctx)
		require.NoError(t, err)
		require.True(t, ok)
		require.NoError(t, finishBatch(u))
		return work.Frozen
	}
	// final does the remaining batches, none of which may bring the frozen values again.
	final := func(u training.Updater) *training.State {
		for {
			work, ok, err := u.Next(ctx)
			if !assert.NoError(t, err) || !ok {
				break
			}
			assert.Nil(t, work.Frozen)
			assert.NoError(t, finishBatch(u))
		}
		state, _ := u.Final()
		assert.NoError(t, u.Close(ctx, nil))
		return state
	}
	leave := func(u training.Updater) {
		trouble := training.OfNode(errors.New("its device failed"))
		require.Equal(t, trouble, u.Close(ctx, trouble))
	}

	// Only the first chief can read the frozen values.
	firstChief := join(training.Chief, training.Task{
		Start: func(spec training.Spec, run string, _ bool) (*training.State, error) {
			return &training.State{Run: run, Spec: spec, Values: []float32{1, 2, 3}, Frozen: frozen}, nil
		},
	})
	require.Equal(t, frozen, train(firstChief))
	leave(firstChief)

	scores := make(chan []float32, 1)
	evaluator := join(training.Evaluator, training.Task{
		Score: func(_ int64, variables []float32) error {
			scores <- variables
			return nil
		},
	})
	evaluatorsFinal := make(chan *training.State, 1)
	go func() { evaluatorsFinal <- final(evaluator) }()
	select {
	case score := <-scores:
		require.Equal(t, []float32{0, 1, 2, 8, 9}, score)
	case <-ctx.Done():
		t.Fatal("the evaluator never scored")
	}

	worker := join(training.Worker, training.Task{})
	require.Equal(t, frozen, train(worker))
	require.Nil(t, train(worker))
	leave(worker)

	secondChief := join(training.Chief, training.Task{})
	require.Equal(t, frozen, train(secondChief))
	for _, state := range []*training.State{final(secondChief), <-evaluatorsFinal} {
		require.Equal(t, []float32{-3, -2, -1, 8, 9}, state.Variables())
	}
}
