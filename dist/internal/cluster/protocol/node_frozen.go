package protocol

import (
	"slices"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
)

// frozenCopy is a node's copy of the job's frozen values. They never change within a
// generation, so the copy outlives a broken session.
type frozenCopy struct {
	values     []float32
	generation uint64 // The generation that the values belong to, or 0 until all have come.
	awaited    []bool // The shards whose share is on its way.
	handedOver bool   // A Compute has carried the values to the training loop.
}

// hasFrozen reports whether the node has the frozen values of the generation that it has joined.
func (n *Node) hasFrozen() bool {
	return n.job.spec.Frozen == 0 || n.frozen.generation == n.generation
}

// fetchFrozen asks every shard for its share of the frozen values.
func (n *Node) fetchFrozen() {
	// The slice is new, because the driver may still be using the last one.
	n.frozen = frozenCopy{
		values:  make([]float32, n.job.spec.Frozen),
		awaited: slices.Repeat([]bool{true}, n.config.Shards),
	}
	for shard := range n.sessions {
		n.send(shard, &pb.Frame{FetchFrozen: true})
	}
}

// receiveFrozen stores a shard's share, if the message has one.
func (n *Node) receiveFrozen(shard int, m Message) {
	if !m.Frozen {
		return
	}
	from, to := frozenShare(n.job.spec, shard, n.config.Shards)
	copy(n.frozen.values[from:to], m.Payload[0].Values)
	n.frozen.awaited[shard] = false
	if !slices.Contains(n.frozen.awaited, true) {
		n.frozen.generation = n.generation
		n.becomeJoined()
	}
}

// handOverFrozen returns the frozen values the first time that it is called for a
// generation, and nil after that.
func (n *Node) handOverFrozen() []float32 {
	if n.job.spec.Frozen == 0 || n.frozen.handedOver {
		return nil
	}
	values := n.frozen.values
	n.frozen.handedOver = true
	if n.config.Role == training.Worker {
		// A worker saves and scores nothing, so the device's copy is all that it needs.
		n.frozen.values = nil
	}
	return values
}
