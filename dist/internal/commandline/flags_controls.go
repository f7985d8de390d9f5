package commandline

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/training"
)

// This file has the finer settings of the optimizer.

var warmupStepsFlag = &flags.Flag[int64]{
	Name:  "warmup-steps",
	Group: trainingGroup,
	Type:  flags.Int[int64](0, training.MaxSteps),
	Usage: "raise the rate in a straight line over the first `N` steps",
}

var minLearningRateFlag = &flags.Flag[float64]{
	Name:  "min-learning-rate",
	Group: trainingGroup,
	Type:  flags.Number,
	Usage: "the `RATE` to which the cosine schedule falls",
}

var betasFlag = &flags.Flag[[]float64]{
	Name:  "betas",
	Group: trainingGroup,
	Type:  flags.ListOf(flags.Number).Where(areBetas),
	Usage: "`A,B`, for adam and adamw (default: 0.9,0.999)",
}

func areBetas(betas []float64) error {
	if len(betas) != 2 || betas[0] >= 1 || betas[1] >= 1 || betas[1] == 0 {
		return errors.New("must be two numbers below 1, of which the second is above 0, such as 0.9,0.99")
	}
	return nil
}

var clipNormFlag = &flags.Flag[float64]{
	Name:  "clip-norm",
	Group: trainingGroup,
	Type:  flags.Number,
	Usage: "scale each batch's gradient down to at most this `NORM`",
}

var groupsFlag = &flags.Flag[[]groupSettings]{
	Name:  "groups",
	Group: trainingGroup,
	Type:  flags.Parsed(parseGroups),
	Usage: "give some variables their own rate or decay; `GROUPS` are like " + groupsExample,
}

const groupsExample = "'*.bias:weight-decay=0;layers.0.*:learning-rate=0.001'"

func (p Program) controlFlags() []cli.Flag {
	return slices.Concat(
		p.unlessTaken(warmupStepsFlag),
		p.unlessTaken(minLearningRateFlag),
		p.unlessTaken(betasFlag),
		p.unlessTaken(clipNormFlag),
		p.unlessTaken(groupsFlag))
}

// readControls leaves it to the engine to check that these suit the rule and the schedule,
// since a program's Setup may yet change those.
func readControls(r *flags.Reader, optimizer *optim.Optimizer) {
	optimizer.WarmupSteps = addedFlag(r, warmupStepsFlag)
	optimizer.MinLearningRate = addedFlag(r, minLearningRateFlag)
	optimizer.ClipNorm = addedFlag(r, clipNormFlag)
	copy(optimizer.Betas[:], addedFlag(r, betasFlag))
	addedFlag(r, groupsFlag) // This finds a mistake before any data is read.
}

// groupSettings is one group of --groups.
type groupSettings struct {
	optim.Group
	hasWeightDecay bool
}

// readGroups gives the job's weight decay to each group that names none.
func readGroups(r *flags.Reader, weightDecay float64) []optim.Group {
	var groups []optim.Group
	for _, settings := range addedFlag(r, groupsFlag) {
		if !settings.hasWeightDecay {
			settings.WeightDecay = weightDecay
		}
		groups = append(groups, settings.Group)
	}
	return groups
}

// parseGroups reads groups that are separated by semicolons. Each is PATTERNS:SETTINGS.
func parseGroups(text string) ([]groupSettings, error) {
	var groups []groupSettings
	for groupText := range strings.SplitSeq(text, ";") {
		colon := strings.LastIndex(groupText, ":")
		if colon < 0 {
			return nil, fmt.Errorf("needs patterns, a colon and settings, as in %s, not %q", groupsExample, groupText)
		}
		var group groupSettings
		for pattern := range strings.SplitSeq(groupText[:colon], ",") {
			group.Variables = append(group.Variables, strings.TrimSpace(pattern))
		}
		for setting := range strings.SplitSeq(groupText[colon+1:], ",") {
			if err := group.set(setting); err != nil {
				return nil, err
			}
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func (g *groupSettings) set(setting string) error {
	name, text, _ := strings.Cut(setting, "=")
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch strings.TrimSpace(name) {
	case learningRateFlag.Name:
		if err != nil || !(value > 0) {
			return fmt.Errorf("needs a learning rate above 0, not %q; --freeze stops variables from training", text)
		}
		g.LearningRate = value
	case weightDecayFlag.Name:
		if err != nil || !(value >= 0) {
			return fmt.Errorf("needs a weight decay of at least 0, not %q", text)
		}
		g.WeightDecay = value
		g.hasWeightDecay = true
	default:
		return fmt.Errorf("can set learning-rate and weight-decay, not %q", name)
	}
	return nil
}
