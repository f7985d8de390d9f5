package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/training/sparse"
)

// This file is the part of the updater that is for a job's tables.

var errTablesGone = errors.New("the job has ended, and only its chief has the tables now")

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
		return errTablesGone
	}
	return u.final.Tables[table].Lookup(rows)
}

// spoolIn returns a protocol.NodeConfig.NewSpool that uses a folder.
func spoolIn(dir string) func(graph.Table, int) (sparse.Appender, error) {
	return func(table graph.Table, vectors int) (sparse.Appender, error) {
		return sparse.NewSpool(dir, table, vectors)
	}
}
