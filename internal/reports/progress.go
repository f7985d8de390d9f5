package reports

import (
	"fmt"
	"os"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/support/bar"
	"github.com/trainer/trainer/internal/support/plain"
	"github.com/trainer/trainer/internal/support/stdio"
)

// ProgressBar returns a hook that follows the global step on a terminal.
func ProgressBar(terminal *os.File) engine.Hook {
	var b *bar.Bar
	return engine.Hook{
		Name: "progress",
		Begin: func(run *engine.Run) error {
			b = bar.New(terminal, run.LastStep())
			return nil
		},
		AfterStep: func(run *engine.Run, step engine.Step) error {
			if b.Due() {
				drawBar(b, run, step)
			}
			return nil
		},
		End: func(*engine.Run, *engine.Result) error {
			b.Close()
			return nil
		},
	}
}

func drawBar(b *bar.Bar, run *engine.Run, step engine.Step) {
	b.Draw(step.Global, func(rate float64) (before, after string) {
		last := strconv.FormatInt(run.LastStep(), 10)
		before = fmt.Sprintf("step %*d/%s", len(last), step.Global, last)
		after = fmt.Sprintf("loss %.4f", run.Loss())
		if rate > 0 {
			after += "  " + formatRate(rate)
		}
		if share := networkShare(run.Spent()); share > 0 {
			after += "  network " + Percent(share)
		}
		return before, after
	})
}

// closingHook prints a table where the bar was, once everything has been saved.
func closingHook(settings Settings, scorer *scorer) engine.Hook {
	end := func(_ *engine.Run, result *engine.Result) error {
		printClosingLines(settings, scorer, result)
		return nil
	}
	return engine.Hook{Name: "progress", End: end}
}

// printClosingLines ignores errors, because a terminal that has gone must not fail the job.
func printClosingLines(settings Settings, scorer *scorer, result *engine.Result) {
	table := tabwriter.NewWriter(stdio.Out, 0, 0, 2, ' ', 0)
	line := func(name, value string) {
		if value != "" {
			_, _ = fmt.Fprintf(table, "%s\t%s\n", name, plain.Text(value))
		}
	}
	line("step", fmt.Sprint(result.GlobalStep))
	line("time", formatDuration(result.Duration)+", "+formatRate(result.StepsPerSecond))
	line("network", describeNetwork(result))
	line("try", adviceFor(scorer.job, result.Spent))
	if result.BestStep > 0 {
		line("best step", fmt.Sprint(result.BestStep))
	}
	for _, fact := range scorer.facts() {
		line(fact.Name, fact.Value)
	}
	if scorer.endedAsChief {
		job := scorer.job
		if len(scorer.final) == 0 {
			line("score", "none, since there is no test data")
		}
		if job.Save == "" && job.Best.Save == "" && job.Checkpoints.Dir == "" {
			line("weights", "not saved; --save FILE keeps them")
		}
		line("weights", job.Save)
		line("best weights", job.Best.Save)
		line("checkpoints", job.Checkpoints.Dir)
		line("summaries", settings.Summaries.Dir)
		line("page", settings.PageFile)
	}
	line("report", settings.JSONFile)
	_ = table.Flush()
}

func formatRate(stepsPerSecond float64) string {
	if stepsPerSecond < 10 {
		return fmt.Sprintf("%.2f steps/s", stepsPerSecond)
	}
	return fmt.Sprintf("%.0f steps/s", stepsPerSecond)
}

func formatDuration(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.2fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}
