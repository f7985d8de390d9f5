package protocol

import (
	"fmt"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training/store"
)

// This file is how a node gets weights from the shards.

// pullWeights reports whether every shard's weights for the step are here, and asks for
// those that are not.
func (n *Node) pullWeights(step int64) bool {
	allHere := true
	for shard := range n.work.shards {
		s := &n.work.shards[shard]
		if s.weights != nil && (step == newest || s.step == step) {
			continue
		}
		allHere = false
		if s.askedFor != step {
			s.askedFor = step
			n.send(shard, &pb.Frame{Pull: &pb.Pull{Step: step}})
		}
	}
	return allHere
}

// receiveWeights takes a message that has weights, or changes to the last that came.
func (n *Node) receiveWeights(shard int, m Message) error {
	s := &n.work.shards[shard]
	step := m.Weights.Step
	var weights *store.Vector
	switch {
	case !m.Changes:
		weights = m.Payload[0].Retain()
	case s.base == nil || s.step+int64(len(m.Payload)) != step:
		return fmt.Errorf("ps %d sent changes to weights that this node does not have", shard)
	default:
		weights = n.applyChanges(shard, m.Payload)
	}

	s.weights.Release()
	s.weights = weights
	s.step = step
	if n.job.spec.Compression != "" {
		s.base.Release()
		s.base = weights.Retain()
	}
	// A shard that is two steps on no longer has what was asked for, and sends its newest.
	if s.askedFor == newest || s.askedFor == step || s.askedFor+2 <= step {
		s.askedFor = noStep
	}
	return nil
}

// applyChanges returns a new vector, since the training loop may still hold the last one.
func (n *Node) applyChanges(shard int, changes []*store.Vector) *store.Vector {
	share := n.shares[shard]
	weights := n.Pool(shard).Get(share.Len)
	old := n.work.shards[shard].base
	for _, change := range changes {
		share.Codec.Apply(weights.Values, old.Values, 0, change.Values)
		old = weights
	}
	return weights
}

// takeWeights returns each shard's weights, for the caller to release.
func (n *Node) takeWeights() []*store.Vector {
	weights := make([]*store.Vector, n.config.Shards)
	for shard := range weights {
		weights[shard] = n.work.shards[shard].weights
		n.work.shards[shard].weights = nil
	}
	return weights
}

func (n *Node) dropWeights() {
	for i := range n.work.shards {
		n.work.shards[i].weights.Release()
		n.work.shards[i].weights = nil
	}
}
