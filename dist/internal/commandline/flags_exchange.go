package commandline

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/training"
)

// This file has the flags that make a cluster send less.

var localStepsFlag = &flags.Flag[int]{
	Name:  "local-steps",
	Group: clusterGroup,
	Type:  flags.Int(1, training.MaxLocalSteps),
	Usage: "each worker trains on `H` batches by itself between exchanges; implies --sync",
}

var outerRateFlag = &flags.Flag[float64]{
	Name:  "outer-rate",
	Group: clusterGroup,
	Type:  flags.Number.Where(aboveZero),
	Usage: "the `RATE` at which the average of the workers' local steps is applied (default: 1)",
}

var outerMomentumFlag = &flags.Flag[float64]{
	Name:  "outer-momentum",
	Group: clusterGroup,
	Type:  flags.Number,
	Usage: "the Nesterov momentum `M` of that update (default: by --replicas)",
}

var compressFlag = &flags.Flag[optim.Compression]{
	Name:    "compress",
	Group:   clusterGroup,
	Type:    flags.Enum(optim.NoCompression, optim.BF16, optim.Int8),
	Default: string(optim.NoCompression),
	Usage:   "round what crosses the network, both ways, to this `FORMAT`: {choices}",
}

func (p Program) exchangeFlags() []cli.Flag {
	return slices.Concat(
		p.unlessTaken(localStepsFlag),
		p.unlessTaken(outerRateFlag),
		p.unlessTaken(outerMomentumFlag),
		p.unlessTaken(compressFlag))
}

// readLocalSteps returns zero if the job has none.
func readLocalSteps(r *flags.Reader) int {
	if !localStepsFlag.InCommand(r) {
		return 0
	}
	return localStepsFlag.Get(r)
}

// readExchange reads how often the workers of a job exchange weights, and in what form.
func readExchange(r *flags.Reader, job *engine.Job) {
	if compressFlag.InCommand(r) {
		job.Compression = compressFlag.Get(r)
	}
	if err := training.CheckCompression(job.Compression); err != nil {
		r.Fail("--compress: %v", err)
	}
	job.LocalSteps = readLocalSteps(r)
	if outerRateFlag.InCommand(r) {
		job.OuterRate = outerRateFlag.Get(r)
	}
	if outerMomentumFlag.InCommand(r) && outerMomentumFlag.Given(r) {
		job.OuterMomentum = new(outerMomentumFlag.Get(r))
		if *job.OuterMomentum >= 1 {
			r.Fail("--outer-momentum must be below 1, not %g", *job.OuterMomentum)
		}
	}
	if job.LocalSteps == 0 && (job.OuterRate != 0 || job.OuterMomentum != nil) {
		r.Fail("--outer-rate and --outer-momentum need --local-steps")
	}
	if syncFlag.Given(r) && !job.Sync && job.LocalSteps > 0 {
		r.Fail("--local-steps implies --sync, which is false")
	}
}
