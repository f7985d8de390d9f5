package protocol

import (
	"github.com/trainer/trainer/internal/training/compress"
	"github.com/trainer/trainer/internal/training/store"
)

// This file moves values between a flat vector and the shards' vectors. For a large model that
// takes one core as long as many take for a whole batch, so the device's threads share it.

// Assemble copies each shard's weights into a flat vector, and releases them.
func (n *Node) Assemble(flat []float32, weights []*store.Vector) {
	n.inParts(n.job.spec.Weights, func(from, to int) {
		for shard, vector := range weights {
			n.shares[shard].Scatter(flat[from:to], from, vector.Values)
		}
	})
	store.Release(weights)
}

// packBucket writes a bucket, which starts at index first, into each shard's gradient.
func (n *Node) packBucket(first int, bucket []float32) {
	n.inParts(len(bucket), func(from, to int) {
		for shard, share := range n.shares {
			share.Pack(n.work.shards[shard].gradient.Values, first+from, bucket[from:to])
		}
	})
}

// inParts calls work for parts of a range of that length. They cut no block that is rounded together.
func (n *Node) inParts(length int, work func(from, to int)) {
	if n.config.Threads == nil {
		work(0, length)
		return
	}
	nextBlock := func(index int) int {
		return min(length, (index+compress.Block-1)/compress.Block*compress.Block)
	}
	n.config.Threads.Share(length, func(from, to int) { work(nextBlock(from), nextBlock(to)) })
}
