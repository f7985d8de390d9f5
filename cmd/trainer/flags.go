package main

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/internal/flags"
)

// modelGroup is the heading under which help lists the flags that describe the model.
const modelGroup = "Model"

// modelFlags are this program's own, beside those for data and those that dist.Main gives every program.
var modelFlags = []cli.Flag{autoFlag, modelFlag, dropoutFlag, hiddenFlag, embeddingSizeFlag, activationFlag, lossFlag, labelSmoothingFlag}

var autoFlag = &flags.Flag[bool]{
	Name:  "auto",
	Group: modelGroup,
	Type:  flags.Switch,
	Usage: "choose the model and its training to suit the data; flags that you give are kept",
}

var modelFlag = &flags.Flag[string]{
	Name:    "model",
	Group:   modelGroup,
	Type:    flags.OneOf(mlp, fm, lenet5, resnet20),
	Default: mlp,
	Usage:   "`NAME`: {choices}",
}

var dropoutFlag = &flags.Flag[float64]{
	Name:    "dropout",
	Group:   modelGroup,
	Type:    flags.Number.Where(belowOne),
	Default: "0",
	Usage:   "the `PROBABILITY` of dropping a hidden dense unit in training",
}

func belowOne(x float64) error {
	if x >= 1 {
		return fmt.Errorf("must be below 1, not %g", x)
	}
	return nil
}

var hiddenFlag = &flags.Flag[[]int]{
	Name:    "hidden",
	Aliases: []string{"hid_num"},
	Group:   modelGroup,
	Type:    flags.ListOf(flags.Int(0, math.MaxInt32)).Where(zeroStandsAlone),
	Default: "100",
	Usage:   "the hidden layers' `WIDTHS`, comma-separated, or 0 for a linear model",
}

func zeroStandsAlone(widths []int) error {
	if len(widths) > 1 && slices.Contains(widths, 0) {
		return errors.New("must be widths above 0, or one 0 for no hidden layer")
	}
	return nil
}

var embeddingSizeFlag = &flags.Flag[int]{
	Name:    "embedding-size",
	Group:   modelGroup,
	Type:    flags.Int(1, 4096),
	Default: "8",
	Usage:   "`N` learned values for each category of a column that has many, or factors for --model fm",
}

var activationFlag = &flags.Flag[string]{
	Name:    "activation",
	Group:   modelGroup,
	Type:    flags.OneOf(activationNames()...),
	Default: "relu",
	Usage:   "`NAME`: {choices}",
}

var lossFlag = &flags.Flag[string]{
	Name:    "loss",
	Group:   modelGroup,
	Type:    flags.OneOf(crossEntropy, clippedCrossEntropy),
	Default: crossEntropy,
	Usage:   "`NAME`: {choices}; the second is the TensorFlow script's",
}

var labelSmoothingFlag = &flags.Flag[float64]{
	Name:  "label-smoothing",
	Group: modelGroup,
	Type:  flags.Number.Where(belowOne),
	Usage: "in training, spread this `SHARE` of each label evenly over all the classes",
}
