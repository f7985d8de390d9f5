// Command cnn trains a net of two convolutions on a folder of IDX images, such as
// Fashion-MNIST. It has all of trainer's flags, so it also runs as a cluster.
package main

import (
	"os"

	"github.com/urfave/cli/v2"
	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/dist"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
)

func model(net *nn.Net, x, y *gorgonia.Node) (logits, loss *gorgonia.Node, err error) {
	logits = nn.Sequence(
		net.Conv2D(16, 3, 1, 1), net.ReLU, net.MaxPool2D(2, 2),
		net.Conv2D(32, 3, 1, 1), net.ReLU, net.MaxPool2D(2, 2),
		net.Flatten, net.Dense(128), net.ReLU, net.Dropout(0.3),
		net.Dense(y.Shape()[1]),
	)(x)
	return logits, net.CrossEntropy(logits, y), nil
}

// normalizedModel is wider, and has a batch norm in each layer. Pooling first leaves that less to do.
func normalizedModel(net *nn.Net, x, y *gorgonia.Node) (logits, loss *gorgonia.Node, err error) {
	const labelSmoothing = 0.1
	unbiased := net.WithoutBias()
	logits = nn.Sequence(
		unbiased.Conv2D(32, 3, 1, 1), net.MaxPool2D(2, 2), net.BatchNorm(), net.ReLU,
		unbiased.Conv2D(64, 3, 1, 1), net.MaxPool2D(2, 2), net.BatchNorm(), net.ReLU,
		net.Flatten, net.Dropout(0.25), unbiased.Dense(256), net.BatchNorm(), net.ReLU, net.Dropout(0.25),
		net.Dense(y.Shape()[1]),
	)(x)
	return logits, net.SmoothedCrossEntropy(logits, y, labelSmoothing), nil
}

func main() {
	dist.Main(dist.Program{
		Usage: "train a small convolutional net",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "data-dir", Value: ".", Usage: "read IDX files from `DIR`"},
			&cli.BoolFlag{Name: "batch-norm", Usage: "train a wider net, with batch norm and label smoothing"},
		},
		Setup: func(c *cli.Context, job *engine.Job) (err error) {
			job.Model = model
			if c.Bool("batch-norm") {
				job.Model = normalizedModel
			}
			job.Data, err = datasets.ReadIDX(os.DirFS(c.String("data-dir")))
			return err
		},
	})
}
