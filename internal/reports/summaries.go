package reports

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/reports/tensorboard"
	"github.com/trainer/trainer/internal/support/dense"
)

// picturesEvery is how many summaries there are for each one with a picture of the worst
// mistakes. That picture is far larger than all the rest of a summary.
const picturesEvery = 10

// A summarizer writes a job's events for TensorBoard.
type summarizer struct {
	settings SummarySettings
	trigger  stepTrigger
	scorer   *scorer
	writer   *tensorboard.Writer

	written int  // summaries since training last started or went back
	warned  bool // of an event that could not be written

	// These describe the previous summary.
	previousStep int64
	previousTime time.Time
	// These are sums over this node's steps since then.
	localSteps int64
	staleness  int64
}

// summaryHook opens and locks the folder of summaries.
func summaryHook(settings SummarySettings, scorer *scorer) (engine.Hook, error) {
	writer, err := tensorboard.Open(settings.Dir, slog.Default())
	if err != nil {
		return engine.Hook{}, err
	}
	s := &summarizer{
		settings: settings,
		trigger:  stepTrigger{every: settings.Steps},
		scorer:   scorer,
		writer:   writer,
	}
	scorer.onScore(s.writeScore)
	return engine.Hook{Name: "summary", ChiefOnly: true, Begin: s.begin, AfterStep: s.afterStep, End: s.end}, nil
}

func (s *summarizer) begin(run *engine.Run) error {
	if run.FirstStep() == 0 {
		s.warnOnce(s.writer.SetAsideEarlierRuns())
	}
	return nil
}

func (s *summarizer) afterStep(run *engine.Run, step engine.Step) error {
	// A run that resumes, or loses a ps, redoes steps that may have been written.
	starting := step.Local == 1 || step.Global <= s.trigger.previous
	dueByStep := s.trigger.due(step)
	dueByTime := s.settings.Interval > 0 && time.Since(s.previousTime) >= s.settings.Interval
	s.localSteps++
	s.staleness += step.Staleness

	switch {
	case starting:
		s.warnOnce(s.writer.Start(step.Global))
		s.written = 0
		s.previousTime = time.Time{}
	case !dueByStep && !dueByTime:
		return nil
	case step.Global == run.LastStep():
		return nil // end writes this one, with the final weights
	}
	model, err := run.Model()
	if err != nil {
		return err
	}
	return s.writeSummary(run, model, step.Global)
}

func (s *summarizer) end(run *engine.Run, result *engine.Result) error {
	if result.LocalSteps == 0 || result.GlobalStep == s.previousStep {
		return nil
	}
	s.written = 0 // so that the last summary has a picture
	return s.writeSummary(run, result.Model, result.GlobalStep)
}

func (s *summarizer) writeScore(score score) {
	figures := score.others(s.scorer.classifies())
	figures[s.scorer.key(score.split)] = score.value
	var values []tensorboard.Value
	for _, key := range slices.Sorted(maps.Keys(figures)) {
		values = append(values, tensorboard.Scalar(key, figures[key]))
	}
	s.warnOnce(s.writer.Write(score.step, values...))
}

func (s *summarizer) writeSummary(run *engine.Run, model *engine.Trained, step int64) error {
	progress := s.progress(run, step)
	histograms := weightHistograms(model)
	quality, err := s.quality(model)
	if err != nil {
		return err
	}
	s.written++
	s.previousStep = step
	// The next interval starts only now, so that a slow summary still leaves time to train.
	s.previousTime = time.Now()
	s.localSteps = 0
	s.staleness = 0
	s.warnOnce(s.writer.Write(step, slices.Concat(histograms, quality, progress)...))
	return nil
}

// progress describes the training since the previous summary.
func (s *summarizer) progress(run *engine.Run, step int64) []tensorboard.Value {
	elapsed := max(time.Nanosecond, time.Since(s.previousTime))
	values := []tensorboard.Value{
		tensorboard.Scalar("loss", float64(run.Loss())),
		tensorboard.Scalar("learning_rate", s.scorer.job.Optimizer.RateAt(step-1, run.LastStep())),
		tensorboard.Scalar("staleness", float64(s.staleness)/float64(max(1, s.localSteps))),
	}
	if !s.previousTime.IsZero() {
		rate := float64(step-s.previousStep) / elapsed.Seconds()
		values = append(values, tensorboard.Scalar("steps_per_second", rate))
	}
	return values
}

func weightHistograms(model *engine.Trained) []tensorboard.Value {
	weights := model.Weights()
	var values []tensorboard.Value
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		numbers, _ := dense.Float32s(weights[name])
		values = append(values, tensorboard.Histogram(name, numbers))
	}
	return values
}

// quality scores the model on the sample, and now and then draws its worst mistakes.
func (s *summarizer) quality(model *engine.Trained) ([]tensorboard.Value, error) {
	if !s.scorer.classifies() || s.written%picturesEvery != 0 {
		measured, err := s.scorer.measure(model, s.scorer.sample)
		return []tensorboard.Value{tensorboard.Scalar(s.scorer.metric(), measured.value)}, err
	}
	report, err := s.scorer.assess(model, s.scorer.sample)
	if err != nil {
		return nil, err
	}
	values := []tensorboard.Value{tensorboard.Scalar(s.scorer.metric(), report.Accuracy())}
	sheet := report.Sheet()
	if sheet == nil {
		return values, nil
	}
	picture, err := tensorboard.Image("misclassified", sheet)
	return append(values, picture), err
}

// warnOnce logs the first event that could not be written. Losing curves is better than
// losing the job, so it is no error.
func (s *summarizer) warnOnce(err error) {
	if err == nil || s.warned {
		return
	}
	s.warned = true
	slog.Warn("cannot write summaries, so some will be missing; training goes on", "folder", s.settings.Dir, "cause", err)
}
