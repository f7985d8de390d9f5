package commandline

import (
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/flags"
)

// readJob reads all of a job but its model, data and device. Its one hook shows progress.
func readJob(r *flags.Reader) engine.Job {
	job := engine.Job{
		Optimizer: optim.Optimizer{
			Rule:         optimizerFlag.Get(r),
			Schedule:     scheduleFlag.Get(r),
			LearningRate: learningRateFlag.Get(r),
			Momentum:     momentumFlag.Get(r),
			WeightDecay:  weightDecayFlag.Get(r),
		},
		BatchSize: batchSizeFlag.Get(r),
		Steps:     stepsFlag.Get(r),
		Seed:      uint64(seedFlag.Get(r)),
		Sync:      syncFlag.Get(r),
		Replicas:  replicasFlag.Get(r),
		Init:      initFlag.Get(r),
		Save:      saveFlag.Get(r),
		Checkpoints: engine.Checkpoints{
			Dir:      checkpointDirFlag.Get(r),
			Steps:    checkpointStepsFlag.Get(r),
			Interval: checkpointSecsFlag.Get(r),
		},
		Hooks: []engine.Hook{readProgress(r)},
	}
	job.Precision = engine.Precision(addedFlag(r, precisionFlag))
	job.Augment = readAugmentation(r)
	job.Freeze = addedFlag(r, freezeFlag)
	job.InitSkip = addedFlag(r, initSkipFlag)
	job.Best = readBest(r)
	readExchange(r, &job)
	// The reports are added later. Reading their flags now finds a mistake before any data is read.
	readReports(r)
	refuseOverwrites(r)
	if epochsFlag.Given(r) {
		job.Steps = 0
		job.Epochs = epochsFlag.Get(r)
		if stepsFlag.Given(r) {
			r.Fail("give --steps or --epochs, not both")
		}
	}
	if syncFlag.Given(r) && !job.Sync && job.Replicas > 0 {
		r.Fail("--replicas implies --sync, which is false")
	}
	if job.Checkpoints.Dir == "" && job.Checkpoints.Steps > 0 {
		r.Fail("--checkpoint-steps needs --checkpoint-dir")
	}
	if err := job.Optimizer.Check(); err != nil {
		r.Fail("%v", err)
	}
	readControls(r, &job.Optimizer)
	return job
}
