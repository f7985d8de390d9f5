// Command table trains a model of its own, a residual network, on any table. It has the
// trainer command's data flags, and its commands eval, predict and export:
//
//	go run ./examples/table --train houses.csv --label-column price --optimizer adam --learning-rate 0.002 --save m
//	go run ./examples/table predict --weights m new.csv
package main

import (
	"github.com/urfave/cli/v2"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/datasets/files"
	"github.com/trainer/trainer/dist"
	"github.com/trainer/trainer/dist/commands"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
)

func main() {
	dist.Main(dist.Program{
		Usage:    "train a residual network on a table",
		Flags:    commands.DataFlags(),
		Commands: []*cli.Command{commands.Eval(), commands.Predict(), commands.Export()},
		Setup: func(c *cli.Context, job *engine.Job) error {
			if err := commands.ReadData(c, job); err != nil {
				return err
			}
			job.Model = modelFor(job.Data.Train)
			return nil
		},
	})
}

func modelFor(data datasets.Source) engine.Model {
	const width = 64
	return func(net *nn.Net, x, y *gorgonia.Node) (output, loss *gorgonia.Node, err error) {
		x = net.Flatten(x)
		// Columns with many categories come as ids.
		if rows := files.EmbeddingRows(data); rows > 0 {
			embedded := net.Embedding(rows, 4)(net.Input(files.CategoriesInput))
			if x.Dtype() == tensor.Float32 {
				x = net.Concat(1, x, net.Flatten(embedded))
			} else { // With --hash-buckets, the ids may be the only input.
				x = net.Flatten(embedded)
			}
		}
		output = nn.Sequence(
			net.Dense(width),
			net.Residual(net.Dense(width), net.ReLU, net.Dense(width)),
			net.ReLU,
			net.Dense(y.Shape()[1]))(x)
		if files.Classes(data) == nil {
			return output, net.MeanSquaredError(output, y), nil
		}
		return output, net.CrossEntropy(output, y), nil
	}
}
