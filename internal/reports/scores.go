package reports

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"strings"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/reports/assess"
	"github.com/trainer/trainer/internal/reports/page"
)

// These errors say that ScoreSettings do not suit a job's data.
var (
	ErrNoHeldOutData = errors.New("scores during training need test or validation data")
	ErrNoClasses     = errors.New("a target accuracy needs data with classes")
)

// Check says whether the settings suit the data.
func (s ScoreSettings) Check(data datasets.Data) error {
	if s.Every > 0 && data.Test == nil && data.Validation == nil {
		return ErrNoHeldOutData
	}
	if s.TargetAccuracy > 0 && !monitoredSplit(data).hasClasses() {
		return ErrNoClasses
	}
	return nil
}

// A split is the training, validation or test data.
type split struct {
	name   string
	source datasets.Source
}

// monitoredSplit chooses the data that is scored during training.
func monitoredSplit(data datasets.Data) split {
	switch {
	case data.Validation != nil:
		return split{"validation", data.Validation}
	case data.Test != nil:
		return split{"test", data.Test}
	default:
		return split{"training", data.Train}
	}
}

func (s split) hasClasses() bool { return assess.HasClasses(s.source) }

// A score is how the model did on all of a split.
type score struct {
	split string
	step  int64
	value float64 // of the scorer's metric
	all   engine.FullScore
}

// others returns the figures beside the metric, by the keys that programs know.
func (s score) others(classifies bool) map[string]float64 {
	figures := map[string]float64{s.split + "_loss": s.all.Loss}
	if s.all.HasAUC {
		figures[s.split+"_auc"] = s.all.AUC
	}
	if !classifies {
		figures[s.split+"_rmse"] = math.Sqrt(s.all.MeanSquaredError)
		figures[s.split+"_mean_squared_error"] = s.all.MeanSquaredError
	}
	maps.DeleteFunc(figures, func(_ string, x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
	return figures
}

// sampleSize is how many examples a report can afford to score often.
const sampleSize = 1000

// A scorer scores the model during training and at its end. The other reports get their
// scores from it, so that each is computed once.
type scorer struct {
	ctx context.Context // never ends, since the training loop deals with interruptions
	job *engine.Job

	trigger        stepTrigger
	targetAccuracy float64
	monitored      split
	sample         split // at most sampleSize examples of monitored
	listeners      []func(score)

	latest        score
	reachedTarget bool

	// These are set at the end, and only on the chief.
	endedAsChief bool
	final        []score // validation first, then test
}

func newScorer(ctx context.Context, job *engine.Job, settings ScoreSettings) *scorer {
	s := &scorer{
		ctx:            context.WithoutCancel(ctx),
		job:            job,
		trigger:        stepTrigger{every: settings.Every},
		targetAccuracy: settings.TargetAccuracy,
		monitored:      monitoredSplit(job.Data),
	}
	// The engine refuses a job that has no data, before any hook runs.
	if s.monitored.source != nil {
		s.sample = split{s.monitored.name, assess.Sample(s.monitored.source, sampleSize)}
	}
	return s
}

func (s *scorer) hook() engine.Hook {
	return engine.Hook{Name: "score", ChiefOnly: true, AfterStep: s.afterStep, End: s.end}
}

func (s *scorer) afterStep(run *engine.Run, step engine.Step) error {
	due := s.trigger.due(step)
	if !due || s.reachedTarget || step.Global == run.LastStep() {
		return nil
	}
	measured, err := s.measureNow(run, s.monitored)
	if err != nil {
		return err
	}
	s.latest = measured
	s.latest.step = step.Global
	value := measured.value
	slog.Info("scored", "global_step", step.Global, s.key(s.monitored.name), value)
	if s.targetAccuracy > 0 && value >= s.targetAccuracy {
		s.reachedTarget = true
		slog.Info("stopping at the target accuracy", "global_step", step.Global)
		run.RequestStop()
	}
	s.notify(s.latest)
	return nil
}

func (s *scorer) end(_ *engine.Run, result *engine.Result) error {
	s.endedAsChief = true
	if s.job.Data.Validation != nil {
		measured, err := s.measure(result.Model, s.monitored)
		if err != nil {
			return err
		}
		s.final = append(s.final, measured)
	}
	if result.FullTest != nil {
		s.final = append(s.final, s.scoreOf("test", *result.FullTest))
	}
	for i := range s.final {
		s.final[i].step = result.GlobalStep
	}
	if s.targetAccuracy > 0 && !s.reachedTarget && s.final[0].value < s.targetAccuracy {
		slog.Warn("the job ended below the target accuracy", "target", s.targetAccuracy)
	}
	for _, final := range s.final {
		alreadyNotified := final.split == s.latest.split && final.step == s.latest.step
		if !alreadyNotified {
			s.notify(final)
		}
	}
	return nil
}

// onScore adds a function to call with each score of a whole split.
func (s *scorer) onScore(listener func(score)) {
	s.listeners = append(s.listeners, listener)
}

func (s *scorer) notify(score score) {
	for _, listener := range s.listeners {
		listener(score)
	}
}

// measure scores a model, and closes it.
func (s *scorer) measure(model *engine.Trained, data split) (score, error) {
	all, err := model.EvaluateFully(s.ctx, data.source)
	return s.scoreOf(data.name, all), errors.Join(err, model.Close())
}

// measureNow scores the weights of the step just made.
func (s *scorer) measureNow(run *engine.Run, data split) (score, error) {
	model, err := run.Model()
	if err != nil {
		return score{}, err
	}
	return s.measure(model, data)
}

// assess scores a classifier class by class, and closes it.
func (s *scorer) assess(model *engine.Trained, data split) (_ *assess.Report, err error) {
	defer func() { err = errors.Join(err, model.Close()) }()
	described := schema.Of(s.job.Data.Train)
	if described == nil {
		described, err = assess.Describe(s.ctx, model, data.source)
		if err != nil {
			return nil, err
		}
	}
	return assess.New(s.ctx, model, data.source, described)
}

// classifies is true if scores are accuracies, and false if they are errors.
func (s *scorer) classifies() bool { return s.monitored.hasClasses() }

// hasUnits is true for a regression on files, whose error is given in the label's units.
func (s *scorer) hasUnits() bool { return schema.TargetOf(s.monitored.source) != nil }

func (s *scorer) scoreOf(split string, all engine.FullScore) score {
	result := score{split: split, all: all, value: all.MeanSquaredError}
	switch {
	case s.classifies():
		result.value = all.Accuracy
	case s.hasUnits():
		result.value = math.Sqrt(all.MeanSquaredError)
	}
	return result
}

func (s *scorer) metric() string {
	switch {
	case s.classifies():
		return "accuracy"
	case s.hasUnits():
		return "rmse"
	}
	return "mean_squared_error"
}

// key names a split's score for programs, as in "test_accuracy".
func (s *scorer) key(split string) string { return split + "_" + s.metric() }

// label names a split's score for people, as in "test accuracy".
func (s *scorer) label(split string) string {
	return strings.NewReplacer("_", " ", "rmse", "RMSE").Replace(s.key(split))
}

// format writes a score for people.
func (s *scorer) format(value float64) string {
	switch {
	case s.classifies():
		return assess.Percent(&value)
	case s.hasUnits():
		return assess.Quantity(value)
	}
	return fmt.Sprintf("%.4g", value)
}

// facts returns the final scores for people.
func (s *scorer) facts() []page.Fact {
	var facts []page.Fact
	for _, final := range s.final {
		facts = append(facts, page.Fact{Name: s.label(final.split), Value: s.format(final.value)})
		if final.all.HasAUC {
			facts = append(facts, page.Fact{Name: final.split + " AUC", Value: fmt.Sprintf("%.4f", final.all.AUC)})
		}
	}
	return facts
}
