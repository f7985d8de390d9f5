package dist_test

import (
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/dist"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

// A watched is a data set that calls read for each example once training has begun.
type watched struct {
	begun bool
	read  func()
}

func (*watched) Len() int { return 100 }
func (*watched) Shape() datasets.Shape {
	return datasets.Shape{Input: []int{1}, Target: []int{2}, OneHot: true}
}

func (w *watched) Example(i int, input, target []float32) error {
	if input[0], target[i%2] = float32(i%2), 1; w.begun {
		w.read()
	}
	return nil
}

type worker struct {
	read  func()
	after func(*engine.Run, engine.Step)
}

func runCluster(t *testing.T, steps int64, workers ...worker) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	quiet := slog.New(slog.DiscardHandler)
	node := func(role dist.Role, index int) dist.Node {
		return dist.Node{Cluster: dist.Cluster{PS: []string{free.Addr().String()}}, Role: role, Index: index, Timeout: time.Minute, StopGrace: time.Minute}
	}
	var nodes sync.WaitGroup
	defer nodes.Wait()
	nodes.Go(func() { assert.NoError(t, dist.Serve(t.Context(), node(dist.PS, 0), quiet)) })
	for i, w := range workers {
		data := &watched{read: w.read}
		nodes.Go(func() {
			_, err := dist.Train(t.Context(), node(dist.Worker, i), engine.Job{
				Model: func(net *nn.Net, x, y *gorgonia.Node) (*gorgonia.Node, *gorgonia.Node, error) {
					x = net.Dense(2)(x)
					return x, net.CrossEntropy(x, y), nil
				},
				Data: datasets.Data{Train: data}, BatchSize: 1, Steps: steps, Optimizer: optim.Optimizer{LearningRate: 0.01}, Logger: quiet,
				Hooks: []engine.Hook{{
					Begin:     func(*engine.Run) error { data.begun = true; return nil },
					AfterStep: func(r *engine.Run, s engine.Step) error { w.after(r, s); return nil },
				}},
			})
			assert.NoError(t, err)
		})
	}
}

func TestALoneWorkerReadsOneBatchAheadAndIsNeverStale(t *testing.T) {
	var reads int64
	runCluster(t, 20, worker{func() { reads++ }, func(_ *engine.Run, s engine.Step) {
		assert.Zero(t, s.Staleness)
		if s.Global >= 3 {
			assert.Equal(t, s.Global+1, reads)
		}
	}})
	require.EqualValues(t, 21, reads)
}

// The second worker waits in the middle of each batch for five steps of the first.
func TestStalenessCountsOthersUpdates(t *testing.T) {
	stepped, over := make(chan struct{}), make(chan struct{})
	fast := worker{func() {}, func(*engine.Run, engine.Step) {
		select {
		case stepped <- struct{}{}:
		case <-time.After(time.Millisecond):
		}
	}}
	slow := worker{func() {
		for range 5 {
			select {
			case <-stepped:
			case <-over:
			}
		}
	}, func(r *engine.Run, s engine.Step) {
		if s.Local == 1 {
			assert.GreaterOrEqual(t, s.Staleness, int64(4)) // one of the five may be in its weights
			assert.Less(t, s.Staleness, s.Global)
			close(over)
			r.RequestStop()
		}
	}}
	runCluster(t, 1<<30, fast, slow)
}
