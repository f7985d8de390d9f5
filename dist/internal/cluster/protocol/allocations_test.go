package protocol

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/store"
)

// A pair is a chief and its one shard, which hand each other their messages directly.
type pair struct {
	node  *Node
	shard *Shard
}

// run passes messages until the node is given a batch.
func (p pair) run() {
	for {
		computing := false
		for _, action := range p.node.Actions() {
			switch a := action.(type) {
			case Dial:
				p.shard.Open(chief)
				p.node.Opened(0)
			case Start:
				p.node.Started(&training.State{Run: "run", Spec: a.Spec, Values: make([]float32, a.Spec.StateLen())}, generation)
			case Joined:
				p.node.Begin()
			case Send:
				p.shard.Receive(chief, a.Message)
				for _, out := range p.shard.Outputs() {
					p.node.Receive(0, out.Message)
				}
			case Compute:
				store.Release(a.Weights)
				computing = true
			}
		}
		if computing {
			return
		}
	}
}

func TestAStepAllocatesOnlyItsMessages(t *testing.T) {
	for _, sync := range []bool{false, true} {
		spec := newBench(sync).spec
		spec.Replicas = 1
		p := pair{
			node:  NewNode(NodeConfig{Role: training.Chief, Shards: 1, Spec: spec}),
			shard: NewShard(ShardConfig{Count: 1, Pool: new(store.Pool), Fits: func(int) error { return nil }}),
		}
		gradient := make([]float32, 3)
		allocations := testing.AllocsPerRun(50, func() {
			p.node.Want()
			p.run()
			p.node.Push(0, gradient)
		})
		require.LessOrEqual(t, allocations, 19.0)
	}
}
