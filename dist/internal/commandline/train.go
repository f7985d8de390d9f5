package commandline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/dist/internal/cluster"
	"github.com/trainer/trainer/dist/internal/cluster/ps"
	"github.com/trainer/trainer/dist/internal/cluster/version"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/reports"
	"github.com/trainer/trainer/internal/support/stdio"
	"github.com/trainer/trainer/internal/training"
)

// run is what the program does when it is given no command: it trains alone, or runs
// one node of a cluster.
func (p Program) run(c *cli.Context) (err error) {
	r := &flags.Reader{Context: c}
	if versionFlag.Get(r) {
		_, err := fmt.Fprintln(stdio.Out, c.App.Name, version.Full())
		return err
	}
	self, err := readIdentity(r)
	if err != nil {
		return err
	}
	if roleFlag.Get(r) == roleFromSlurm {
		if err := separateOutputs(c, self.Node); err != nil {
			return err
		}
	}
	ctx, onLostOutput := untilOutputIsLost(c.Context)
	c.Context = ctx

	stopProfile, err := startProfile(cpuProfileFlag.Get(r))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopProfile()) }()
	metrics, err := serveMetrics(r)
	if err != nil {
		return err
	}
	if self.Role == cluster.PS {
		return cluster.Serve(ctx, self.Node, ps.Config{Metrics: metrics, Counted: threadPerSession()})
	}

	if err := chooseVisibleGPU(r, self.localRank); err != nil {
		return err
	}
	job := readJob(r)
	for i, showProgress := range job.Hooks {
		job.Hooks[i] = stopInsteadOfFailing(showProgress, onLostOutput)
	}
	if metrics != nil {
		job.Hooks = append(job.Hooks, reports.Metrics(metrics))
	}
	device, err := openDevice(r)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	job.Device = device

	t := trainer{program: p, context: c, self: self, fromFlags: job}
	err = t.train()
	return cmp.Or(err, lostOutputOf(ctx))
}

// A trainer is a process that trains: a lone one, or any node but a ps.
type trainer struct {
	program   Program
	context   *cli.Context
	self      identity
	fromFlags engine.Job // with no model or data yet
}

func (t trainer) train() error {
	job, err := t.setUp()
	if err != nil {
		return err
	}
	ctx := t.context.Context
	logDevice(job.Device)
	if t.self.isAlone() {
		_, err = engine.Train(ctx, job)
		return err
	}
	_, err = cluster.Train(ctx, t.self.Node, job)
	refusal, dataDiffers := errors.AsType[training.OtherDataError](err)
	if !dataDiffers || t.self.IsChief() || schema.Of(job.Data.Train) == nil {
		return err
	}

	// The chief may have read the data by a description in weights that only it has. The
	// refusal carries that description, so this node reads the data again in the same way.
	described, err := schema.Stored(map[string]string{schema.Key: refusal.Description})
	if err != nil {
		return refusal
	}
	t.context.Context = schema.NewContext(ctx, described)
	job, err = t.setUp()
	if err != nil {
		return refusal
	}
	_, err = cluster.Train(ctx, t.self.Node, job)
	return err
}

// setUp returns a copy of the job with its model, data and reports.
func (t trainer) setUp() (engine.Job, error) {
	job := t.fromFlags
	job.Hooks = slices.Clone(job.Hooks)
	if err := t.program.Setup(t.context, &job); err != nil {
		return job, err
	}
	// These flags are read after Setup, which may have set some.
	r := &flags.Reader{Context: t.context}
	// The user's groups come before the program's own, so they have the first claim on a variable.
	job.Groups = append(readGroups(r, job.Optimizer.WeightDecay), job.Groups...)
	isChief := t.self.isAlone() || t.self.IsChief()
	err := reports.Add(t.context.Context, &job, readReports(r), isChief)
	if err != nil {
		return job, inFlagTerms(err)
	}
	if !t.self.isAlone() {
		job.Hooks = append(job.Hooks, threadPerShard(len(t.self.PS)))
	}
	return job, nil
}
