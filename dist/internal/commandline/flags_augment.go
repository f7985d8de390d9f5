package commandline

import (
	"slices"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/flags"
)

var augmentFlag = &flags.Flag[[]string]{
	Name:  "augment",
	Group: trainingGroup,
	Type:  flags.ListOf(flags.OneOf("flip", "shift")),
	Usage: "change each training picture at random; `WAYS` is flip, shift or flip,shift",
}

func readAugmentation(r *flags.Reader) engine.Augmentation {
	ways := addedFlag(r, augmentFlag)
	return engine.Augmentation{Flip: slices.Contains(ways, "flip"), Shift: slices.Contains(ways, "shift")}
}
