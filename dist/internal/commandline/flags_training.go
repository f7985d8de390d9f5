package commandline

import (
	"errors"
	"fmt"
	"math"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/training"
)

var syncFlag = &flags.Flag[bool]{
	Name:         "sync",
	Group:        clusterGroup,
	Type:         flags.Switch,
	Usage:        "average --replicas batches into each step, with the same result on any cluster",
	OverriddenBy: []string{"replicas", "local-steps"},
}

var replicasFlag = &flags.Flag[int]{
	Name:  "replicas",
	Group: clusterGroup,
	Type:  flags.Int(1, training.MaxReplicas),
	Usage: "`K` batches a step; implies --sync (default: the checkpoint's, else the listed trainers)",
}

var stepsFlag = &flags.Flag[int64]{
	Name:         "steps",
	Aliases:      []string{"train_step"},
	Group:        trainingGroup,
	Type:         flags.Int[int64](1, training.MaxSteps),
	Default:      "1000",
	Usage:        "the last global `STEP`",
	OverriddenBy: []string{"epochs"},
}

var epochsFlag = &flags.Flag[float64]{
	Name:         "epochs",
	Group:        trainingGroup,
	Type:         flags.Number.Where(aboveZero),
	Usage:        "train for `N` passes over the data instead",
	OverriddenBy: []string{"steps"},
}

func aboveZero(x float64) error {
	if x == 0 {
		return errors.New("must be above 0")
	}
	return nil
}

var batchSizeFlag = &flags.Flag[int]{
	Name:    "batch-size",
	Aliases: []string{"batch_size"},
	Group:   trainingGroup,
	Type:    flags.Int(1, math.MaxInt32),
	Default: "128",
	Usage:   "`N` examples in each worker's batch",
}

var learningRateFlag = &flags.Flag[float64]{
	Name:    "learning-rate",
	Aliases: []string{"learning_rate"},
	Group:   trainingGroup,
	Type:    flags.Number,
	Default: "0.01",
	Usage:   "the `RATE`, or a schedule's peak",
}

var optimizerFlag = &flags.Flag[optim.Rule]{
	Name:    "optimizer",
	Group:   trainingGroup,
	Type:    flags.Enum(optim.SGD, optim.Adam, optim.AdamW, optim.Adagrad, optim.RMSprop),
	Default: string(optim.SGD),
	Usage:   "`NAME`: {choices}",
}

var momentumFlag = &flags.Flag[float64]{
	Name:    "momentum",
	Group:   trainingGroup,
	Type:    flags.Number,
	Default: "0",
	Usage:   "`M`, for sgd",
}

var weightDecayFlag = &flags.Flag[float64]{
	Name:    "weight-decay",
	Group:   trainingGroup,
	Type:    flags.Number,
	Default: "0",
	Usage:   "the `DECAY`",
}

var scheduleFlag = &flags.Flag[optim.Schedule]{
	Name:    "schedule",
	Group:   trainingGroup,
	Type:    flags.Enum(optim.Constant, optim.Cosine, optim.OneCycle),
	Default: string(optim.Constant),
	Usage:   "`NAME`: {choices}",
}

var seedFlag = &flags.Flag[int64]{
	Name:    "seed",
	Group:   trainingGroup,
	Type:    flags.Int[int64](0, math.MaxInt64),
	Default: "1",
	Usage:   "`N` decides the starting weights and the order of examples",
}

var freezeFlag = &flags.Flag[[]string]{
	Name:  "freeze",
	Group: trainingGroup,
	Type:  flags.ListOf(flags.Text),
	Usage: "do not train the variables that match these comma-separated `PATTERNS`, such as 'layers.0.*'",
}

var evalEveryFlag = &flags.Flag[int64]{
	Name:  "eval-every",
	Group: trainingGroup,
	Type:  flags.Int[int64](0, training.MaxSteps),
	Usage: "score on the validation data, else the test data, every `N` steps",
}

var patienceFlag = &flags.Flag[int]{
	Name:  "patience",
	Group: trainingGroup,
	Type:  flags.Int(0, math.MaxInt32),
	Usage: "stop after `N` such scores with no lower loss, and end with the best weights; implies --eval-every 100",
}

var targetAccuracyFlag = &flags.Flag[float64]{
	Name:  "target-accuracy",
	Group: trainingGroup,
	Type:  flags.Number.Where(isAccuracy),
	Usage: "stop once such a score reaches this `SHARE`, such as 0.98; implies --eval-every 100",
}

func isAccuracy(x float64) error {
	if x == 0 || x > 1 {
		return fmt.Errorf("must be above 0 and at most 1, such as 0.98, not %g", x)
	}
	return nil
}
