package commands

import (
	"log/slog"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/formats/schema"
)

var onnxFlag = &flags.Flag[string]{
	Name:  "onnx",
	Type:  flags.Text,
	Usage: "the `FILE` to write",
}

// Export returns the command that writes a trained model as ONNX.
func Export() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "write a trained model as ONNX",
		UsageText: "trainer export --weights model.safetensors --onnx model.onnx",
		Flags:     []cli.Flag{weightsFlag, onnxFlag},
		Action:    export,
	}
}

func export(c *cli.Context) error {
	r := &flags.Reader{Context: c}
	if !weightsFlag.Given(r) || !onnxFlag.Given(r) || c.Args().Present() {
		r.Fail("export takes --weights FILE and --onnx FILE")
	}
	model, err := loadModel(r, onnxFlag.Name)
	if err != nil {
		return err
	}
	described, err := schema.Read(model.Metadata())
	if err == nil {
		logPreparation(described)
	}
	return model.ExportONNX(onnxFlag.Get(r))
}

// logPreparation says what a user of the ONNX file has to do around the model.
func logPreparation(described *schema.Schema) {
	if described.Mean != nil {
		slog.Info("the model takes standardised features, (x - mean) / scale, and the file's metadata has both",
			"key", schema.Key)
	}
	if described.Table != nil {
		slog.Info("the model takes prepared columns; the file's metadata describes them, as docs/formats.md explains",
			"key", schema.Key)
	}
	if described.Target != nil {
		slog.Info("the prediction in the label's units is output * scale + mean",
			"scale", described.Target.Scale, "mean", described.Target.Mean)
	}
}
