package main

import (
	"fmt"

	"github.com/trainer/trainer/dist/internal/cluster/protocol"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/compress"
	"github.com/trainer/trainer/internal/training/store"
)

// A cluster drives the state machines. No node fails, so each session lasts for the whole job.
type cluster struct {
	network
	settings settings
	costs    costs
	servers  []*server
	workers  []*worker

	gradient      []float32 // It is the small model's.
	bytesPerValue float64   // A value of the small model stands for this many on the network.
	finished      bool      // The chief has the final state.
	err           error
}

type server struct {
	shard     *protocol.Shard
	index     int
	link      *link
	busyUntil float64 // It handles one message at a time.
}

type worker struct {
	node *protocol.Node
	conn protocol.Conn // This is its index among the workers, too.
	// There is a stream each way for each server.
	up, down []*stream
}

// simulate returns the seconds from the nodes' start until the chief has the final state.
func simulate(s settings, costs costs) (float64, error) {
	c := newCluster(s, costs)
	err := c.run()
	return c.now, err
}

func (c *cluster) run() error {
	c.tick()
	for !c.finished && c.err == nil {
		c.advance()
	}
	return c.err
}

func newCluster(s settings, costs costs) *cluster {
	small := s.spec
	small.Weights = s.shards * compress.Block
	c := &cluster{
		network:       network{delay: s.roundTrip / 2},
		settings:      s,
		costs:         costs,
		gradient:      make([]float32, small.Weights),
		bytesPerValue: 4 * float64(s.spec.Weights) / float64(small.Weights),
	}
	for i := range s.shards {
		config := protocol.ShardConfig{Index: i, Count: s.shards, Pool: new(store.Pool), Fits: func(int) error { return nil }}
		c.servers = append(c.servers, &server{shard: protocol.NewShard(config), index: i, link: newLink(s.psMegabits)})
	}
	for i := range s.spec.Replicas {
		c.addWorker(protocol.NodeConfig{Worker: i, Shards: s.shards, Spec: small})
	}
	return c
}

func (c *cluster) addWorker(config protocol.NodeConfig) {
	if config.Worker == 0 {
		config.Role = training.Chief
	}
	w := &worker{node: protocol.NewNode(config), conn: protocol.Conn(config.Worker)}
	own := newLink(c.settings.workerMegabits)
	for _, s := range c.servers {
		w.up = append(w.up, &stream{from: &own.out, to: &s.link.in})
		w.down = append(w.down, &stream{from: &s.link.out, to: &own.in})
	}
	c.workers = append(c.workers, w)
}

func (c *cluster) tick() {
	for _, s := range c.servers {
		s.shard.Tick(protocol.TickEvery)
		c.serve(s)
	}
	for _, w := range c.workers {
		w.node.Tick(protocol.TickEvery)
		c.drive(w)
	}
	c.at(c.now+protocol.TickEvery.Seconds(), c.tick)
}

// bytesOf leaves out the frame, which is tiny beside any vector.
func (c *cluster) bytesOf(m protocol.Message) float64 {
	values := 0
	for _, vector := range m.Payload {
		values += len(vector.Values)
	}
	return float64(values) * c.bytesPerValue
}

// serve sends what a shard has to say.
func (c *cluster) serve(s *server) {
	for _, output := range s.shard.Outputs() {
		w := c.workers[output.To]
		c.send(w.down[s.index], c.bytesOf(output.Message), func() {
			w.node.Receive(s.index, output.Message)
			c.drive(w)
		})
	}
}

// receive gives a shard a message, once its core has had the time for it.
func (c *cluster) receive(s *server, w *worker, m protocol.Message) {
	s.busyUntil = max(s.busyUntil, c.now)
	if m.Push != nil {
		// The update's cost is spread over the step's gradients.
		whole := c.costs.add + c.costs.update/float64(len(c.workers))
		s.busyUntil += whole / float64(len(c.servers))
	}
	c.at(s.busyUntil, func() {
		s.shard.Receive(w.conn, m)
		c.serve(s)
	})
}

func (c *cluster) drive(w *worker) {
	for actions := w.node.Actions(); len(actions) > 0; actions = w.node.Actions() {
		for _, action := range actions {
			c.perform(w, action)
		}
	}
}

func (c *cluster) perform(w *worker, action protocol.Action) {
	switch a := action.(type) {
	case protocol.Dial:
		c.servers[a.Shard].shard.Open(w.conn)
		w.node.Opened(a.Shard)
	case protocol.Send:
		c.send(w.up[a.Shard], c.bytesOf(a.Message), func() { c.receive(c.servers[a.Shard], w, a.Message) })
	case protocol.Start:
		w.node.Started(&training.State{Run: "simulated", Spec: a.Spec, Values: make([]float32, a.Spec.StateLen())}, 1)
	case protocol.Joined:
		w.node.Begin()
		w.node.Want()
	case protocol.Compute:
		store.Release(a.Weights)
		seconds := float64(c.settings.spec.UnitBatches())*c.settings.batchSeconds + c.costs.worker
		c.at(c.now+seconds, func() {
			w.node.Push(0, c.gradient)
			c.drive(w)
		})
	case protocol.Applied:
		w.node.Want()
	case protocol.Finished:
		c.finished = true
	case protocol.Exit:
		c.err = fmt.Errorf("worker %d left the job: %w", w.conn, a.Err)
	}
}
