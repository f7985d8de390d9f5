package commandline

import (
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/flags"
)

var precisionFlag = &flags.Flag[engine.Precision]{
	Name:    "precision",
	Group:   trainingGroup,
	Type:    flags.Enum(engine.Float32, engine.BF16, engine.TF32),
	Default: string(engine.Float32),
	Usage:   "round the operands of products and convolutions to this `FORMAT`: {choices}",
}
