// Command trainer trains a model on a table, on pictures or on MNIST, in one process or
// as one node of a cluster, and puts the result to use.
package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/datasets/mnist"
	"github.com/trainer/trainer/dist"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/flags/commands"
	"github.com/trainer/trainer/internal/formats/schema"
)

var program = commands.Program{MNIST: mnist.Load}

func main() {
	dist.Main(dist.Program{
		Usage:    "train a neural network, alone or through parameter servers",
		Flags:    slices.Concat(program.DataFlags(), modelFlags),
		Commands: []*cli.Command{program.Eval(), commands.Predict(), commands.Export()},
		Setup:    setUp,
	})
}

func setUp(c *cli.Context, job *engine.Job) (err error) {
	r := &flags.Reader{Context: c}
	readNetwork(r) // This finds a mistake in the model's flags before any data is read.
	auto := autoFlag.Get(r)
	if r.Err != nil {
		return r.Err
	}
	if auto {
		err = readAndChoose(r, job)
	} else {
		job.Data, err = program.ReadData(r, job, dataOptions(r))
	}
	if err != nil {
		return err
	}
	suggestAuto(r)
	model := readNetwork(r)
	model.fitTo(r, schema.Of(job.Data.Train))
	job.Model = model.build
	return r.Err
}

// dataOptions adds what the model needs to the data's own flags.
func dataOptions(r *flags.Reader) corpus.Options {
	options := commands.TrainingOptions(r)
	options.IDs = modelFlag.Get(r) == fm
	return options
}
