package dist

import (
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/atomicfile"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/job"
)

// outputFlags say how a job shows its progress and its result.
func outputFlags() []cli.Flag {
	const c = "Files and output"
	return []cli.Flag{
		flags.New(c, "log-every", "100", "`N` local steps between progress lines"),
		flags.New(c, "report", "", "write the result to `FILE` as JSON"),
	}
}

// readOutputs only reads flags, so launch can call it to find mistakes.
func readOutputs(r *flags.Reader, j *engine.Job) {
	j.Hooks = append(j.Hooks, engine.LogProgress(os.Stdout, r.Int("log-every", 0, job.MaxSteps)))
}

// openOutputs adds the outputs that are files, once the job has its model and data.
func openOutputs(r *flags.Reader, j *engine.Job) error {
	path := r.String("report")
	if path == "" {
		return nil
	}
	if dir := j.Checkpoints.Dir; dir != "" && filepath.Dir(path) == filepath.Clean(dir) {
		_ = os.MkdirAll(dir, 0o777) // the engine is about to; Check reports a failure
	}
	j.Hooks = append(j.Hooks, reportHook(path, j))
	return atomicfile.Check(path)
}
