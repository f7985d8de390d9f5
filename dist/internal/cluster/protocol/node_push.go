package protocol

import "github.com/trainer/trainer/dist/internal/cluster/pb"

// This file is how a node sends a gradient.

// Push sends a bucket of the gradient that Compute asked for, unless the node has dropped
// that work. The bucket starts at index first. Buckets come from the end of the gradient
// to its start, with no other event between them.
//
// A shard gets one message for all the buckets. If the shard can take a vector backwards,
// that message leaves with the first bucket, while its vector is still being filled.
func (n *Node) Push(first int, bucket []float32) {
	w := &n.work
	isLast := first == 0
	if w.state == batchComputing {
		n.startPush()
	}
	if w.state != batchPushing {
		if isLast {
			n.emit(Applied{})
		}
		return
	}

	n.packBucket(first, bucket)
	for shard, share := range n.shares {
		s := &w.shards[shard]
		s.gradient.Filled(share.Codec.Offset(share.Before(first)), share.Codec.Words())
		mayLeave := isLast || n.sessions[shard].status.GetTakesBackwards()
		if mayLeave && !s.awaitingAck {
			n.sendPush(shard, !isLast)
		}
	}
	if isLast {
		w.state = batchPushed
		n.dropGradient()
	}
}

func (n *Node) startPush() {
	w := &n.work
	w.state = batchPushing
	w.countsFor = 0
	for shard, share := range n.shares {
		gradient := n.Pool(shard).Get(share.Codec.Words())
		gradient.StartFilling()
		w.shards[shard].gradient = gradient
	}
}

func (n *Node) sendPush(shard int, backwards bool) {
	w := &n.work
	frame := &pb.Frame{Push: &pb.Push{Batch: w.batch}, Backwards: backwards}
	if shard == 0 {
		frame.Done = w.done
		w.done = nil
	}
	s := &w.shards[shard]
	s.awaitingAck = true
	// A shard answers a gradient with the weights that follow it.
	s.askedFor = newest
	if n.job.spec.Sync {
		s.askedFor = n.stepNeededBy(w.batch) + 1
	}
	n.send(shard, frame, s.gradient.Retain())
}

// dropGradient lets go of the gradient. If it is not whole, no shard will be given it.
func (n *Node) dropGradient() {
	for i := range n.work.shards {
		s := &n.work.shards[i]
		if s.gradient != nil {
			s.gradient.StopFilling()
			s.gradient.Release()
			s.gradient = nil
		}
	}
}
