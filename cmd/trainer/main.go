// Command trainer trains a classifier on MNIST or other IDX images, in one
// process or as one node of a cluster.
package main

import (
	"fmt"
	"math"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/datasets/mnist"
	"github.com/trainer/trainer/dist"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/flags"
)

func main() {
	const c = "Model and data"
	dist.Main(dist.Program{
		Usage: "train a neural network, alone or through parameter servers",
		Flags: []cli.Flag{
			flags.New(c, "data-dir data_dir", "", "read IDX files from `DIR` (default: the built-in MNIST)"),
			flags.New(c, "image-size image_size", "", "check that the images are `N` by N"),
			flags.New(c, "model", "mlp", "`NAME`: mlp or lenet5"),
			flags.New(c, "dropout", "0", "the `PROBABILITY` of dropping a hidden dense unit in training"),
			flags.New(c, "hidden hid_num", "100", "the hidden layers' `WIDTHS`, comma-separated"),
			flags.New(c, "activation", "relu", "`NAME`: relu, tanh, sigmoid or gelu"),
			flags.New(c, "loss", "cross-entropy", "`NAME`: cross-entropy, or clipped as in the TensorFlow script"),
		},
		Commands: []*cli.Command{{
			Name: "export", Usage: "write a trained model as ONNX", HideHelpCommand: true, Action: export,
			Flags: []cli.Flag{
				flags.New("", "weights", "", "the `FILE` that --save wrote, or a checkpoint"),
				flags.New("", "onnx", "", "the `FILE` to write"),
			},
		}},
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

func export(c *cli.Context) error {
	weights, onnx := c.String("weights"), c.String("onnx")
	if weights == "" || onnx == "" || c.Args().Present() {
		return flags.Usage("export takes --weights FILE and --onnx FILE")
	}
	from, _ := os.Stat(weights)
	if to, err := os.Stat(onnx); err == nil && os.SameFile(from, to) {
		return flags.Usage("--onnx would overwrite the weights")
	}
	model, err := engine.Load(weights, nil)
	if err != nil {
		return err
	}
	return model.ExportONNX(onnx)
}
