package cache

import (
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/trainer/trainer/internal/support/bar"
)

const (
	// barSteps is what the bar counts to in each stage.
	barSteps = 1_000_000
	logEvery = 15 * time.Second
)

// progress draws a bar on a terminal. Elsewhere it logs a line now and then.
type progress struct {
	bar     *bar.Bar
	log     *slog.Logger
	lastLog time.Time
}

func newProgress(log *slog.Logger) *progress {
	p := &progress{log: log, lastLog: time.Now()}
	// Under the launch command, only the chief's standard output is the terminal.
	for _, out := range []*os.File{os.Stderr, os.Stdout} {
		if bar.Fits(out) {
			p.bar = bar.New(out, barSteps)
			break
		}
	}
	return p
}

func (p *progress) Progress(stage string, done float64) {
	percent := func() string { return fmt.Sprintf("%.0f%%", 100*done) }
	switch {
	case p.bar != nil && p.bar.Due():
		p.bar.Draw(int64(done*barSteps), func(float64) (before, after string) { return stage, percent() })
	case p.bar == nil && time.Since(p.lastLog) >= logEvery:
		p.lastLog = time.Now()
		p.log.Info(stage, "done", percent())
	}
}

func (p *progress) closeBar() {
	if p.bar != nil {
		p.bar.Close()
	}
}
