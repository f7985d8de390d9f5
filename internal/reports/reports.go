// Package reports shows how a job is going and how it ended. Each report is an
// engine.Hook: scores during training, summaries for TensorBoard, a web page, a JSON
// file, a progress bar with closing lines, and Prometheus metrics.
//
// [Add] gives a job the reports that need its model and data. [ProgressBar] and
// [Metrics] need neither. The packages below this one make the contents: assess scores
// a classifier class by class, page lays out the web page, and tensorboard writes events.
package reports

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/support/atomicfile"
	"github.com/trainer/trainer/internal/training"
)

// Settings say which reports a job makes. The zero value asks for none.
type Settings struct {
	// Program is the command's name, for the page's title.
	Program   string
	Scores    ScoreSettings
	Summaries SummarySettings
	PageFile  string
	JSONFile  string
	// ClosingLines prints a table of the job's results and files when it ends.
	ClosingLines bool
}

// ScoreSettings say when the chief scores the model during training.
type ScoreSettings struct {
	// Every counts global steps. Zero means only at the end.
	Every int64
	// TargetAccuracy, unless zero, stops the job once a score reaches it.
	TargetAccuracy float64
}

// SummarySettings say where and when the chief writes events for TensorBoard.
type SummarySettings struct {
	Dir      string        // empty for none
	Steps    int64         // at each multiple of this step, unless zero
	Interval time.Duration // also this long after the last, unless zero
}

// These are about the room that each file takes. A page may have pictures.
const (
	jsonBytes = 4 << 10
	pageBytes = 128 << 10
)

// Add appends the reports' hooks to a job that has its model and data. A lone process
// counts as the chief.
//
// Add finds any file that cannot be written. So a node with such a mistake fails before
// it joins a cluster, where it might displace a working chief.
func Add(ctx context.Context, job *engine.Job, settings Settings, isChief bool) error {
	if err := settings.Scores.Check(job.Data); err != nil {
		return err
	}
	makeSharedFolders(job, settings)
	scorer := newScorer(ctx, job, settings.Scores)

	var hooks []engine.Hook
	// Summaries come before scores, since their start hides what was written before it.
	if isChief && settings.Summaries.Dir != "" {
		hook, err := summaryHook(settings.Summaries, scorer)
		if err != nil {
			return err
		}
		hooks = append(hooks, hook)
	}
	hooks = append(hooks, scorer.hook(), adviceHook(job))
	if isChief && settings.PageFile != "" {
		if err := atomicfile.Check(settings.PageFile, pageBytes); err != nil {
			return err
		}
		hooks = append(hooks, pageHook(settings.PageFile, settings.Program, scorer))
	}
	if settings.JSONFile != "" {
		if err := atomicfile.Check(settings.JSONFile, jsonBytes); err != nil {
			return err
		}
		hooks = append(hooks, jsonHook(settings.JSONFile, scorer))
	}
	if settings.ClosingLines {
		hooks = append(hooks, closingHook(settings, scorer))
	}
	for _, hook := range hooks {
		job.Hooks = append(job.Hooks, MapErrors(hook, training.OfNode))
	}
	return nil
}

// makeSharedFolders makes the folder of checkpoints or of summaries early, if an output
// file is to go in it. The check of that file would otherwise find no folder.
func makeSharedFolders(job *engine.Job, settings Settings) {
	for _, path := range []string{job.Save, job.Best.Save, settings.JSONFile, settings.PageFile} {
		for _, dir := range []string{job.Checkpoints.Dir, settings.Summaries.Dir} {
			if path != "" && dir != "" && filepath.Dir(path) == filepath.Clean(dir) {
				_ = os.MkdirAll(dir, 0o777) // The folder's owner tries again, and reports a failure.
			}
		}
	}
}
