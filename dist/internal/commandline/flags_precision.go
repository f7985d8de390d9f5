package commandline

import (
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/flags"
)

var precisionFlag = &flags.Flag[string]{
	Name:    "precision",
	Group:   trainingGroup,
	Type:    flags.OneOf(string(engine.Float32), string(engine.BF16), string(engine.TF32)),
	Default: string(engine.Float32),
	Usage:   "round the operands of products and convolutions to this `FORMAT`: {choices}",
}
