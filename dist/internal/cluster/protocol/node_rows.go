package protocol

import (
	"fmt"
	"slices"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training/sparse"
)

// This file is how a node gets the rows for a batch or a score, and sends their gradient.
// Each method takes a list of rows that has an entry for each of the job's tables.

// A rowPull is a request for rows that the node has yet to answer.
type rowPull struct {
	rows []sparse.Rows // The driver is waiting for their values.
	// forScore says that any step's rows will do, so the request outlives a generation.
	forScore bool
	// awaited has the shards whose answer is on its way. It is nil until they have been asked.
	awaited []bool
}

// PullRows asks for the values of the rows that the batch of the last Compute uses. The node
// fills them in, and answers with Pulled.
func (n *Node) PullRows(rows []sparse.Rows) {
	if n.work.state != batchComputing {
		n.emit(Pulled{})
		return
	}
	n.pull = &rowPull{rows: rows}
	n.askForRows(n.stepNeededBy(n.work.batch))
}

// LookUpRows is PullRows for a score, between batches. It asks for the newest values, and
// waits through any restart. It fails only if the node's part in the job is over.
func (n *Node) LookUpRows(rows []sparse.Rows) {
	if !n.state.active() {
		n.emit(Pulled{})
		return
	}
	n.pull = &rowPull{rows: rows, forScore: true}
}

// advancePull sends a request that has waited for the node to be training.
func (n *Node) advancePull() {
	if n.pull != nil && n.pull.awaited == nil {
		n.askForRows(newest)
	}
}

func (n *Node) askForRows(step int64) {
	n.pull.awaited = slices.Repeat([]bool{true}, n.config.Shards)
	n.sendRows(pb.Rows_KIND_PULL, step, n.pull.rows)
}

// receivePulled takes a shard's answer.
func (n *Node) receivePulled(shard int, m Message) error {
	pull := n.pull
	if pull == nil || pull.awaited == nil || !pull.awaited[shard] || !slices.Equal(m.Rows.Counts, n.split.counts(shard)) {
		return fmt.Errorf("ps %d sent rows that this node did not ask for", shard)
	}
	spec := &n.config.Spec
	for table, part := range rowsIn(spec, m) {
		places := n.split[shard][table]
		copyRows(pull.rows[table].Values, places, part.Values, n.firstPlaces(len(places)), spec.Tables[table].Width)
	}
	pull.awaited[shard] = false
	if !slices.Contains(pull.awaited, true) {
		n.pull = nil
		n.emit(Pulled{OK: true})
	}
	return nil
}

// dropPull is called when the node leaves a generation.
func (n *Node) dropPull() {
	switch {
	case n.pull == nil:
	case n.pull.forScore && n.state.active():
		n.pull.awaited = nil
	default:
		n.pull = nil
		n.emit(Pulled{})
	}
}

// PushRows sends the gradient by the rows of the batch under way, unless the node has dropped
// that work. A shard keeps it aside until Push brings the rest, and then applies both or neither.
func (n *Node) PushRows(gradients []sparse.Rows) {
	if n.work.state == batchComputing {
		n.sendRows(pb.Rows_KIND_GRADIENT, 0, gradients)
	}
}

// receiveRows takes a message about the tables.
func (n *Node) receiveRows(shard int, m Message) error {
	switch {
	case m.Rows.Kind == pb.Rows_KIND_LOADED && n.state == nodeLoading:
		n.loading.unanswered--
	case m.Rows.Kind == pb.Rows_KIND_PULLED && n.state == nodeTraining:
		return n.receivePulled(shard, m)
	case m.Rows.Kind == pb.Rows_KIND_FETCHED && n.state == nodeTraining:
		return n.receiveFetched(shard, m)
	}
	return nil
}
