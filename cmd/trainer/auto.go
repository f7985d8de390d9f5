package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/flags/commands"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/support/stdio"
)

// This file applies --auto. What it chooses is in recipes.go. Every node of a cluster makes
// the same choices, since they depend only on the training data and on the flags.

// A chooser fills in the flags that the user left out, and remembers them for printing.
type chooser struct {
	r      *flags.Reader
	chosen []string
}

// choose sets a flag and the setting that has been read from it, unless the flag was given.
// setting is nil for a flag that has not been read yet.
func choose[T any](c *chooser, name string, setting *T, value T) {
	if c.r.Given(name) {
		return
	}
	text := fmt.Sprint(value)
	if err := c.r.Context.Set(name, text); err != nil {
		c.r.Fail("--auto cannot set --%s: %v", name, err)
	}
	c.chosen = append(c.chosen, "--"+name+" "+text)
	if setting != nil {
		*setting = value
	}
}

// readAndChoose reads the data, and sets the job and the model's flags to suit it.
func readAndChoose(r *flags.Reader, job *engine.Job) error {
	c := &chooser{r: r}
	if err := c.readData(job); err != nil {
		return err
	}
	data := schema.Of(job.Data.Train)
	if job.Init != "" {
		c.keepModel(job.Init)
	} else if suitsFM(data) && !asksForLayers(r) {
		choose(c, modelFlag.Name, nil, fm)
	}
	plan := recipeFor(data, job.Data.Train.Len())
	plan.suitIDs(data, modelFlag.Get(r), job.Data.Train.Len())
	if job.Init == "" {
		c.chooseModel(plan)
	}
	steps := c.chooseLength(plan, job)
	c.chooseOptimizer(plan, job, steps)
	c.chooseStopping(job, steps)
	if len(c.chosen) > 0 {
		// This is not a log line, so that it can be copied as it stands.
		_, _ = fmt.Fprintln(stdio.Err, "--auto chose:", strings.Join(c.chosen, " "))
	}
	return nil
}

func (c *chooser) readData(job *engine.Job) (err error) {
	options := dataOptions(c.r)
	// Unless the flags ask for layers, a table of ratings gets --model fm.
	options.IDsIfRatings = !modelFlag.Given(c.r) && !asksForLayers(c.r)
	if options.Features == "" {
		options.Features = corpus.PixelsOrBinned
	}
	if options.Validation == nil {
		options.Validation = func(examples int) corpus.HoldOut {
			share := validationShare(examples)
			choose(c, "validation-size", nil, share)
			return corpus.HoldOut{Share: share}
		}
	}
	job.Data, err = program.ReadData(c.r, job, options)
	if errors.Is(err, raw.ErrSizesDiffer) {
		choose(c, "image-size", &options.ImageSize, imageSize)
		job.Data, err = program.ReadData(c.r, job, options)
	}
	if err != nil {
		return err
	}
	if schema.Of(job.Data.Train).Table != nil && job.Init == "" {
		choose(c, "features", nil, corpus.Binned)
	}
	return nil
}

func (c *chooser) chooseModel(plan recipe) {
	if plan.model != mlp {
		choose(c, modelFlag.Name, nil, plan.model)
	}
	if plan.embeddingSize > 0 {
		choose(c, embeddingSizeFlag.Name, nil, plan.embeddingSize)
	}
	if model := modelFlag.Get(c.r); model == fm || model == resnet20 {
		return
	}
	if modelFlag.Get(c.r) == mlp {
		choose(c, hiddenFlag.Name, nil, plan.widths)
	}
	if hiddenFlag.Get(c.r)[0] > 0 {
		choose(c, activationFlag.Name, nil, plan.activation)
		choose(c, dropoutFlag.Name, nil, plan.dropout)
	}
}

// keepModel chooses the model that the starting weights belong to. If the file does not
// describe one, the flags stay as they are, and the engine says whether the weights fit.
func (c *chooser) keepModel(path string) {
	trained, err := engine.Load(path, nil)
	if err != nil {
		return
	}
	stored, err := graph.DecodeModel(trained.Metadata()[schema.ModelKey])
	if err != nil {
		return
	}
	for _, table := range stored.Tables {
		if table.Name == "layers.0.weight" { // A factorization machine's other table has the ids' weights.
			choose(c, embeddingSizeFlag.Name, nil, table.Width)
		}
	}
	if c.keepFM(stored.Weights) {
		return
	}
	if slices.ContainsFunc(stored.Weights, func(w graph.Weight) bool { return w.Name == resNetHead+".weight" }) {
		choose(c, modelFlag.Name, nil, resnet20)
	} else {
		c.keepLayers(stored.Weights)
	}
	for _, step := range stored.Steps {
		if name := string(step.Func); step.Kind == graph.Map && slices.Contains(activationNames(), name) {
			choose(c, activationFlag.Name, nil, name)
		}
	}
}

// keepLayers is keepModel for the layers of an MLP or of LeNet-5.
func (c *chooser) keepLayers(weights []graph.Weight) {
	var widths []string
	for _, weight := range weights {
		switch {
		case len(weight.Shape) == 4:
			choose(c, modelFlag.Name, nil, lenet5)
		case weight.Transposed: // It belongs to a dense layer.
			widths = append(widths, strconv.Itoa(weight.Shape[1]))
		case len(weight.Shape) == 2:
			choose(c, embeddingSizeFlag.Name, nil, weight.Shape[1])
		}
	}
	hidden := widths[:max(0, len(widths)-1)]
	choose(c, hiddenFlag.Name, nil, cmp.Or(strings.Join(hidden, ","), "0"))
}

// chooseLength returns about how many steps the job then has.
func (c *chooser) chooseLength(plan recipe, job *engine.Job) (steps float64) {
	choose(c, "batch-size", &job.BatchSize, plan.batchSize)
	if c.r.Given("steps") {
		return float64(job.Steps)
	}
	choose(c, "epochs", &job.Epochs, plan.epochs)
	job.Steps = 0
	return job.Epochs * float64(job.Data.Train.Len()) / float64(job.BatchSize*batchesInStep(job))
}

// batchesInStep counts one for a cluster that has yet to say how many replicas it has.
func batchesInStep(job *engine.Job) int { return max(1, job.Replicas) * max(1, job.LocalSteps) }

func (c *chooser) chooseSchedule(plan recipe, optimizer *optim.Optimizer) {
	schedule := plan.schedule
	if optimizer.WarmupSteps > 0 || optimizer.MinLearningRate > 0 { // Only the cosine takes both.
		schedule = optim.Cosine
	}
	choose(c, "schedule", &optimizer.Schedule, schedule)
}

func (c *chooser) chooseOptimizer(plan recipe, job *engine.Job, steps float64) {
	if plan.hasTables {
		c.chooseTableOptimizer(plan, job, steps)
		return
	}
	optimizer := &job.Optimizer
	if optimizer.Momentum == 0 { // Only SGD has that setting.
		choose(c, "optimizer", &optimizer.Rule, optim.AdamW)
	}
	c.chooseSchedule(plan, optimizer)
	if optimizer.Rule == optim.SGD {
		choose(c, "momentum", &optimizer.Momentum, sgdMomentum)
		choose(c, "learning-rate", &optimizer.LearningRate, sgdRate)
		return
	}
	choose(c, "learning-rate", &optimizer.LearningRate, plan.rate)
	c.chooseDecay(plan, job, steps)
}

func (c *chooser) chooseDecay(plan recipe, job *engine.Job, steps float64) {
	optimizer := &job.Optimizer
	// Decay would erase what starting weights have learned.
	if optimizer.Rule == optim.AdamW && job.Init == "" {
		const maxDecay = 2
		updates := steps * float64(max(1, job.LocalSteps))
		decay := min(maxDecay, plan.decayInRun/(optimizer.LearningRate*updates))
		choose(c, "weight-decay", &optimizer.WeightDecay, twoDigits(decay))
	}
}

func (c *chooser) chooseStopping(job *engine.Job, steps float64) {
	scoresAreOff := c.r.Given("eval-every") && job.Best.Every == 0
	if job.Data.Validation == nil || scoresAreOff {
		return // The test data must not decide when to stop.
	}
	choose(c, "eval-every", &job.Best.Every, int64(math.Ceil(steps/scoresInRun)))
	// With the user's own interval, the patience still covers the same share of the run.
	scores := steps / float64(job.Best.Every)
	choose(c, "patience", &job.Best.Patience, int(math.Ceil(scores*patienceShare)))
}

// suggestAuto speaks up when someone's own data is about to get the settings for MNIST.
func suggestAuto(r *flags.Reader) {
	chosen := []string{autoFlag.Name, "learning-rate", "optimizer", "init"}
	if commands.HasOwnData(r) && !slices.ContainsFunc(chosen, r.Given) {
		slog.Info("the default settings are those for MNIST; --auto chooses ones that suit this data")
	}
}
