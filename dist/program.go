package dist

import (
	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/dist/internal/commandline"
	"github.com/trainer/trainer/engine"
)

// A Program is a command that trains a model.
type Program struct {
	Usage    string         // one line, for --help
	Flags    []cli.Flag     // the program's own
	Commands []*cli.Command // its own, besides the standard ones
	// Setup gives the job its Model and Data, and may change what the standard
	// flags put in it. It is not called on a parameter server. It is called a
	// second time on a node that is refused for describing built-in data differently.
	Setup func(c *cli.Context, job *engine.Job) error
	// Defaults replace those of standard flags, by name, as in {"batch-size": "12"}. Help shows them.
	Defaults map[string]string
}

// Main is the whole of a main function: it gives the program trainer's flags for
// nodes, training and devices, its commands for running and checking a cluster,
// and then exits. Every flag can also come from a TRAINER_ variable. The status
// is 0 for done, 1 for failed, 2 for bad usage and 128+n after signal n. On Unix
// a crash ends with SIGABRT, which is 134.
func Main(p Program) {
	commandline.Main(commandline.Program(p))
}
