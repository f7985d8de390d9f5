// Command trainer trains a classifier on MNIST or other IDX images, in one
// process or as one node of a cluster.
package main

import (
	"fmt"
	"math"
	"os"

	"github.com/urfave/cli/v2"
	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/datasets/mnist"
	"github.com/trainer/trainer/dist"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/internal/flags"
)

func main() {
	const c = "Model and data"
	dist.Main(dist.Program{
		Usage: "train a neural network, alone or through parameter servers",
		Flags: []cli.Flag{
			flags.New(c, "data-dir data_dir", "", "read IDX files from `DIR` (default: the built-in MNIST)"),
			flags.New(c, "image-size image_size", "", "check that the images are `N` by N"),
			flags.New(c, "hidden hid_num", "100", "the hidden layers' `WIDTHS`, comma-separated"),
			flags.New(c, "activation", "relu", "`NAME`: relu, tanh, sigmoid or gelu"),
			flags.New(c, "loss", "cross-entropy", "`NAME`: cross-entropy, or clipped as in the TensorFlow script"),
		},
		Setup: setup,
	})
}

func setup(c *cli.Context, job *engine.Job) (err error) {
	r := &flags.Reader{Context: c}
	job.Model = readModel(r)
	size := int(r.Int("image-size", 1, math.MaxInt32))
	if r.Err != nil {
		return r.Err
	}
	if job.Data, err = readData(r.String("data-dir")); err != nil {
		return err
	}
	if shape := job.Data.Train.Shape().Input; size != 0 && (shape[1] != size || shape[2] != size) {
		return flags.Usage("--image-size is %d, but the images are %d by %d", size, shape[1], shape[2])
	}
	return nil
}

func readData(dir string) (datasets.Data, error) {
	if dir == "" {
		return mnist.Load()
	}
	if _, err := os.ReadDir(dir); err != nil {
		return datasets.Data{}, fmt.Errorf("--data-dir: %w", err)
	}
	data, err := datasets.ReadIDX(os.DirFS(dir))
	if err != nil {
		err = fmt.Errorf("--data-dir %s: %w", dir, err)
	}
	return data, err
}

func readModel(r *flags.Reader) engine.Model {
	var widths []int
	for _, width := range r.List("hidden") {
		widths = append(widths, int(r.ParseInt("hidden", width, 1, math.MaxInt32)))
	}
	activation := r.OneOf("activation", "relu", "tanh", "sigmoid", "gelu")
	clipped := r.OneOf("loss", "cross-entropy", "clipped") == "clipped"

	return func(net *nn.Net, x, y *gorgonia.Node) (logits, loss *gorgonia.Node, err error) {
		activate := map[string]nn.Layer{"relu": net.ReLU, "tanh": net.Tanh, "sigmoid": net.Sigmoid, "gelu": net.GELU}[activation]
		x = net.Flatten(x)
		for _, width := range widths {
			x = activate(net.Dense(width)(x))
		}
		logits = net.Dense(y.Shape()[1])(x)
		if clipped {
			return logits, net.ClippedCrossEntropy(logits, y), nil
		}
		return logits, net.CrossEntropy(logits, y), nil
	}
}
