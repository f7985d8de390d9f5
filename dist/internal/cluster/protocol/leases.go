package protocol

import (
	"slices"
	"time"

	"github.com/trainer/trainer/internal/training"
)

// A lease expires after leaseFactor recent batch times, but no sooner than minLease.
// While no batch has been timed, it expires after firstLease. A unit of local steps is
// long and its time varies little, so its lease has a smaller factor.
const (
	leaseFactor     = 4
	unitLeaseFactor = 2
	minLease        = 2 * time.Second
	firstLease      = 30 * time.Second
)

// A leaseTable is ps 0's record of which node has which batch.
type leaseTable struct {
	replicas   int64
	sync       bool
	localSteps bool

	next int64       // The first batch that has never been leased.
	open []openBatch // The batches that have been leased and are not complete, in order.
	end  int64       // The step at which leasing stops for good.
	cut  int64       // The step at which leasing stops for a checkpoint, or never.
	// barrier is the step that the chief must save before leasing goes on, or never. Unlike a
	// cut, it does not expire, and it outlives the chief.
	barrier int64

	batchTime batchTime // A moving average over all nodes.
	grants    int64     // The number of leases granted so far.
}

// An openBatch may be leased to several nodes at once. The first gradient to arrive counts.
type openBatch struct {
	batch     int64
	grantedAt time.Duration // When it was last leased.
	holders   int
}

// A leaseHolder is one node's side of the table. Expiry revokes nothing, so a lease
// lasts until its holder reports the batch done, or leaves.
type leaseHolder struct {
	ready       bool // The node has asked for leases.
	leases      []lease
	lastGrant   int64         // The table's count of grants when this node last got one.
	batchTime   batchTime     // That of its last batch.
	earlierTime time.Duration // That of the batch before.
}

type lease struct {
	batch     int64
	grantedAt time.Duration
	pushed    bool // Its gradient has reached ps 0.
}

// A batchTime is the time from a lease to its gradient.
type batchTime struct {
	duration time.Duration
	measured bool
}

// leaseDuration returns how long a lease lasts if batches take that time.
func (t batchTime) leaseDuration() time.Duration { return t.times(leaseFactor) }

func (t batchTime) times(factor time.Duration) time.Duration {
	if !t.measured {
		return firstLease
	}
	return max(minLease, factor*t.duration)
}

// capped bounds a measurement, so that one node that was paused cannot stretch leases far.
func (t batchTime) capped(took time.Duration) time.Duration {
	return min(took, 2*t.leaseDuration())
}

// newLeaseTable returns a table that leases nothing until a chief has said where to hold.
func newLeaseTable(spec training.Spec, step int64) *leaseTable {
	replicas := int64(spec.Replicas)
	return &leaseTable{
		replicas:   replicas,
		sync:       spec.Sync,
		localSteps: spec.LocalSteps > 0,
		next:       step * replicas,
		end:        spec.Steps,
		cut:        step,
		barrier:    step,
	}
}

// leaseOf returns nil if the node does not hold the batch.
func (h *leaseHolder) leaseOf(batch int64) *lease {
	for i := range h.leases {
		if h.leases[i].batch == batch {
			return &h.leases[i]
		}
	}
	return nil
}

func (t *leaseTable) stepOf(batch int64) int64 { return batch / t.replicas }

// firstUnleasedStep returns the first step, from that one on, of which no batch has been leased.
func (t *leaseTable) firstUnleasedStep(from int64) int64 {
	return max(from, t.stepOf(t.next+t.replicas-1))
}

// completeUpTo reports whether every batch before that step is complete, and no later
// one has been leased.
func (t *leaseTable) completeUpTo(step int64) bool {
	return len(t.open) == 0 && t.next == step*t.replicas
}

// notePush records that the gradient of a batch that h holds has arrived.
func (t *leaseTable) notePush(h *leaseHolder, batch int64, now time.Duration) {
	pushed := h.leaseOf(batch)
	pushed.pushed = true
	took := now - pushed.grantedAt
	h.earlierTime = h.batchTime.duration
	h.batchTime = batchTime{duration: h.batchTime.capped(took), measured: true}

	took = t.batchTime.capped(took)
	if !t.batchTime.measured {
		t.batchTime = batchTime{duration: took, measured: true}
	}
	t.batchTime.duration += (took - t.batchTime.duration) / 8

	if t.sync {
		// The gradient came from every shard's weights at its step, so all earlier steps are complete.
		t.open = slices.DeleteFunc(t.open, func(o openBatch) bool { return t.stepOf(o.batch) < t.stepOf(batch) })
	}
}

// noteDone records h's word that every shard has the batch.
func (t *leaseTable) noteDone(h *leaseHolder, batch int64) {
	h.leases = slices.DeleteFunc(h.leases, func(l lease) bool { return l.batch == batch })
	t.open = slices.DeleteFunc(t.open, func(o openBatch) bool { return o.batch == batch })
}

// removeHolder ends the leases of a node that has left.
func (t *leaseTable) removeHolder(h *leaseHolder) {
	for i := range t.open {
		if h.leaseOf(t.open[i].batch) != nil {
			t.open[i].holders--
		}
	}
	*h = leaseHolder{}
}

// grantLeases leases what it can, abandoned and expired batches first. step is ps 0's.
func (t *leaseTable) grantLeases(peers []*peer, step int64, now time.Duration) {
	for i := range t.open {
		open := &t.open[i]
		if open.holders == 0 || now-open.grantedAt >= t.expiry() {
			t.grant(open, peers, now)
		}
	}

	limit := min(t.end, t.cut, t.barrier)
	if t.sync {
		limit = min(limit, step+1)
	}
	for t.next < limit*t.replicas {
		open := openBatch{batch: t.next}
		if !t.grant(&open, peers, now) {
			return
		}
		t.open = append(t.open, open)
		t.next++
	}
	if t.localSteps {
		t.backUpSlowNodes(peers, now)
	}
}

// expiry returns how long a lease lasts now.
func (t *leaseTable) expiry() time.Duration {
	if t.localSteps {
		return t.batchTime.times(unitLeaseFactor)
	}
	return t.batchTime.leaseDuration()
}

// backUpSlowNodes leases a unit again, without waiting for it to expire, if a free node
// should finish it well before its holder does. The slow node goes on getting leases,
// so it counts again as soon as it has recovered.
//
// The holder is judged by its last unit, and the free node by the slower of its last two.
// Otherwise a step that was slow for all, as the first is on a slow link, would count
// against every node that has yet to finish the next.
func (t *leaseTable) backUpSlowNodes(peers []*peer, now time.Duration) {
	for _, slow := range peers {
		for _, held := range slow.holder.leases {
			i := slices.IndexFunc(t.open, func(o openBatch) bool { return o.batch == held.batch })
			if held.pushed || i < 0 || t.open[i].holders > 1 {
				continue
			}
			remaining := held.grantedAt + slow.holder.batchTime.duration - now
			isFaster := func(p *peer) bool {
				h := &p.holder
				// The margin covers the clock, which moves only by ticks.
				needed := max(h.batchTime.duration, h.earlierTime) + 2*TickEvery
				return h.batchTime.measured && needed < remaining && t.isFreeFor(h, held.batch)
			}
			if fast := slices.IndexFunc(peers, isFaster); fast >= 0 {
				t.grant(&t.open[i], peers[fast:fast+1], now)
			}
		}
	}
}

// grant leases a batch to the free node whose last lease is oldest, and tells it so.
// It reports whether any node was free.
func (t *leaseTable) grant(open *openBatch, peers []*peer, now time.Duration) bool {
	var chosen *peer
	for _, p := range peers {
		if !t.isFreeFor(&p.holder, open.batch) {
			continue
		}
		if chosen == nil || p.holder.lastGrant < chosen.holder.lastGrant {
			chosen = p
		}
	}
	if chosen == nil {
		return false
	}
	t.grants++
	open.grantedAt = now
	open.holders++
	chosen.holder.lastGrant = t.grants
	chosen.holder.leases = append(chosen.holder.leases, lease{batch: open.batch, grantedAt: now})
	frame := chosen.nextFrame()
	frame.Leases = append(frame.Leases, open.batch)
	return true
}

// isFreeFor reports whether h can take the batch. In sync mode that includes a node
// whose work is all of a later step, since it may be waiting for this very batch.
func (t *leaseTable) isFreeFor(h *leaseHolder, batch int64) bool {
	if !h.ready {
		return false
	}
	for _, held := range h.leases {
		if held.batch == batch {
			return false
		}
		ofLaterStep := t.sync && t.stepOf(held.batch) > t.stepOf(batch)
		if !held.pushed && !ofLaterStep {
			return false
		}
	}
	return true
}
