package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
)

// This file is the part of the updater that is for a job's tables.

func (u *updater) PullRows(ctx context.Context, rows []sparse.Rows) (bool, error) {
	defer u.meter.waitedSince(time.Now())
	u.pulled = nil
	u.node.PullRows(rows)
	return u.awaitPulled(ctx)
}

func (u *updater) awaitPulled(ctx context.Context) (bool, error) {
	if err := u.runUntil(ctx, func() bool { return u.pulled != nil }); err != nil {
		return false, err
	}
	return u.pulled.OK, nil
}

func (u *updater) PushRows(gradients []sparse.Rows) {
	defer u.meter.waitedSince(time.Now())
	u.node.PushRows(gradients)
	u.performActions()
}

// LookUpRows reads the shards, or the node's own copy of the final tables if the job has ended.
func (u *updater) LookUpRows(ctx context.Context, table int, rows sparse.Rows) error {
	if len(rows.Values) > graph.MaxBatchValues {
		return fmt.Errorf("one lookup may read %d values of a table, not %d", graph.MaxBatchValues, len(rows.Values))
	}
	all := make([]sparse.Rows, len(u.task.Spec.Tables))
	all[table] = rows
	u.pulled = nil
	u.node.LookUpRows(all)
	ok, err := u.awaitPulled(ctx)
	if ok || err != nil {
		return err
	}
	// A node that is leaving for an error gives that as it exits.
	if err := u.runUntil(ctx, func() bool { return u.final != nil }); err != nil {
		return err
	}
	if u.final == nil || u.final.Tables == nil {
		return training.ErrTablesGone
	}
	return u.final.Tables[table].Lookup(rows)
}

// helpFetch gives a snapshot that is on its way a part of the node's time. The node asks for
// each page of a table only while the loop waits, so slow batches would leave it few chances.
func (u *updater) helpFetch(ctx context.Context) error {
	if !u.node.IsFetchingTables() || u.workGivenAt.IsZero() {
		return nil
	}
	const longest = time.Second // This is half of the shortest lease.
	deadline := time.Now().Add(min(time.Since(u.workGivenAt)/2, longest))
	return u.runUntil(ctx, func() bool { return !u.node.IsFetchingTables() || time.Now().After(deadline) })
}

// spoolIn returns a protocol.NodeConfig.NewSpool that uses a folder.
func spoolIn(dir string) func(graph.Table, int) (sparse.Appender, error) {
	return func(table graph.Table, vectors int) (sparse.Appender, error) {
		return sparse.NewSpool(dir, table, vectors)
	}
}
