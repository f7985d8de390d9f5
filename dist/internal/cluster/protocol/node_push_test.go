package protocol

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/store"
)

// computingNode returns a node that has been given a batch of three weights.
func computingNode(spec training.Spec) *Node {
	p := pair{
		node:  NewNode(NodeConfig{Role: training.Chief, Shards: 1, Spec: spec}),
		shard: NewShard(ShardConfig{Count: 1, Pool: new(store.Pool), Fits: func(int) error { return nil }}),
	}
	p.node.Want()
	p.run()
	return p.node
}

func TestAGradientLeavesWithItsFirstBucket(t *testing.T) {
	n := computingNode(newBench(false).spec)
	n.Push(2, []float32{3})
	sent := only[Send](n.Actions())[0]
	require.True(t, sent.Backwards)
	require.True(t, sent.Payload[0].Await(2, 3))

	n.Push(0, []float32{1, 2})
	require.Empty(t, n.Actions())
	require.True(t, sent.Payload[0].Await(0, 3))
	require.Equal(t, []float32{1, 2, 3}, sent.Payload[0].Values)
}

func TestAnOldShardGetsAGradientOnlyWhenItIsWhole(t *testing.T) {
	n := computingNode(newBench(false).spec)
	n.firstStatus().TakesBackwards = false
	n.Push(2, []float32{3})
	require.Empty(t, n.Actions())

	n.Push(0, []float32{1, 2})
	sent := only[Send](n.Actions())[0]
	require.False(t, sent.Backwards)
	require.Equal(t, []float32{1, 2, 3}, sent.Payload[0].Values)
}

func TestANodeThatFailsBetweenBucketsAbandonsItsGradient(t *testing.T) {
	n := computingNode(newBench(false).spec)
	n.Push(2, []float32{3})
	sent := only[Send](n.Actions())[0]
	n.Leave(errors.New("the device has failed"))
	require.False(t, sent.Payload[0].Await(0, 3))
}

func TestAUnitIsReportedDoneBeforeTheNextOneStarts(t *testing.T) {
	spec := newBench(true).spec
	spec.LocalSteps = 5
	spec.OuterRate = 1
	n := computingNode(spec)
	n.Push(0, []float32{1, 2, 3})
	n.Actions()
	sent := only[Send](hear(n, &pb.Frame{Ack: &pb.Ack{Batch: 0, Step: 1}, Leases: []int64{1}}))
	require.Len(t, sent, 1)
	require.Equal(t, []int64{0}, sent[0].Done)
}
