package commands

import (
	"context"
	"log/slog"
	"os"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/formats/checkpoint"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/formats/weights"
)

// savedDescription returns the description of the data in the weights that a job
// starts from, or nil if they have none. A checkpoint comes before --init, as it does
// for the weights themselves.
//
// A node that the cluster has refused is given the chief's description, which comes
// before both. A file that cannot be read is no error here, since the engine on the
// chief says exactly what is wrong.
func savedDescription(ctx context.Context, job *engine.Job) *corpus.Saved {
	fromChief := schema.FromContext(ctx)
	if fromChief != nil {
		slog.Info("reading the data again, as the chief describes it")
		return &corpus.Saved{Schema: fromChief, Resumed: true}
	}
	if job.Checkpoints.Dir != "" {
		saved, err := readDescription(job.Checkpoints.Dir, true, nil)
		if err == nil {
			return saved
		}
	}
	// Another program's file has no description, and may hold a table that is too large to read.
	info, err := os.Stat(job.Init)
	if err != nil || !info.IsDir() && !weights.IsOurs(job.Init) {
		return nil
	}
	saved, _ := readDescription(job.Init, false, job.InitSkip)
	return saved
}

func readDescription(path string, resumed bool, skip []string) (*corpus.Saved, error) {
	file, err := checkpoint.Read(path, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	described, err := schema.Stored(file.Metadata)
	if described == nil {
		return nil, err
	}
	slog.Info("reading the data as the saved weights describe it", "weights", path)
	return &corpus.Saved{Schema: described, Path: path, Resumed: resumed, NewLabels: file.SkipsHead(skip)}, nil
}
