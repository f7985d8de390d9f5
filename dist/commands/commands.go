// Package commands gives a program of your own the trainer command's flags for data files,
// and its commands eval, predict and export:
//
//	dist.Main(dist.Program{
//		Flags:    commands.DataFlags(),
//		Commands: []*cli.Command{commands.Eval(), commands.Predict(), commands.Export()},
//		Setup: func(c *cli.Context, job *engine.Job) error {
//			job.Model = model
//			return commands.ReadData(c, job)
//		},
//	})
//
// Package datasets/files describes what the model is given.
package commands

import (
	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/flags/commands"
)

// DataFlags returns --train, --test, --label-column and the other flags that ReadData reads.
// There is no built-in data, and so no --dataset.
func DataFlags() []cli.Flag { return commands.Program{}.DataFlags() }

// ReadData sets job.Data from those flags. If the job starts from saved weights or from a
// checkpoint, the data is prepared as theirs was.
func ReadData(c *cli.Context, job *engine.Job) (err error) {
	r := &flags.Reader{Context: c}
	job.Data, err = commands.Program{}.ReadData(r, job, commands.TrainingOptions(r))
	return err
}

// Eval returns the command that scores saved weights on a file.
func Eval() *cli.Command { return commands.Program{}.Eval() }

// Predict returns the command that prints what saved weights predict for some files.
func Predict() *cli.Command { return commands.Predict() }

// Export returns the command that writes saved weights as ONNX.
func Export() *cli.Command { return commands.Export() }
