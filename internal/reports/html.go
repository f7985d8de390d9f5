package reports

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/reports/assess"
	"github.com/trainer/trainer/internal/reports/page"
)

// A fileSource is data whose examples each came from a file, such as a folder of pictures.
type fileSource interface {
	FileNames() []string
}

// A pageWriter gathers curves during a job. At the end it writes them to a web page,
// with an assessment of the model.
type pageWriter struct {
	path    string
	program string
	scorer  *scorer

	loss         curve
	sampleScores curve // on the scorer's sample
	wholeScores  curve // on all of the monitored split
}

func pageHook(path, program string, scorer *scorer) engine.Hook {
	w := &pageWriter{
		path:         path,
		program:      program,
		scorer:       scorer,
		loss:         curve{maxPoints: 250},
		sampleScores: curve{maxPoints: 40},
		wholeScores:  curve{maxPoints: 100},
	}
	scorer.onScore(w.addScore)
	return engine.Hook{Name: "html", ChiefOnly: true, Begin: w.begin, AfterStep: w.afterStep, End: w.end}
}

func (w *pageWriter) begin(run *engine.Run) error {
	w.loss.begin(run.LastStep())
	w.sampleScores.begin(run.LastStep())
	return nil
}

func (w *pageWriter) afterStep(run *engine.Run, step engine.Step) error {
	first := step.Local == 1
	lossDue := w.loss.trigger.due(step)
	scoreDue := w.sampleScores.trigger.due(step)
	if first || lossDue {
		w.loss.add(step.Global, float64(run.Loss()))
	}
	if first || scoreDue {
		measured, err := w.scorer.measureNow(run, w.scorer.sample)
		if err != nil {
			return err
		}
		w.sampleScores.add(step.Global, w.plotted(measured.value))
	}
	return nil
}

func (w *pageWriter) addScore(score score) {
	if score.split == w.scorer.monitored.name {
		w.wholeScores.add(score.step, w.plotted(score.value))
	}
}

// plotted turns an accuracy into a percentage, and leaves an error as it is.
func (w *pageWriter) plotted(value float64) float64 {
	if w.scorer.classifies() {
		return 100 * value
	}
	return value
}

func (w *pageWriter) end(_ *engine.Run, result *engine.Result) error {
	measured, err := w.scorer.measure(result.Model, w.scorer.sample)
	if err != nil {
		return err
	}
	w.sampleScores.add(result.GlobalStep, w.plotted(measured.value))
	if result.LocalSteps > 0 {
		w.loss.add(result.GlobalStep, float64(result.Loss))
	}

	assessed := w.scorer.monitored
	if w.scorer.job.Data.Test != nil {
		assessed = split{"test", w.scorer.job.Data.Test}
	}
	p := page.Page{
		Title:  fmt.Sprintf("%s: results on %d %s examples", w.program, assessed.source.Len(), assessed.name),
		Facts:  w.facts(result),
		Charts: []page.Chart{w.lossChart(), w.scoreChart()},
	}
	if files, ok := assessed.source.(fileSource); ok {
		p.Files = files.FileNames()
	}
	if w.scorer.classifies() {
		p.Report, err = w.scorer.assess(result.Model, assessed)
		if err != nil {
			return err
		}
	}
	if assess.HasOneNumber(assessed.source) {
		p.Regression, err = assess.NewRegression(w.scorer.ctx, result.Model, assessed.source)
		if err := errors.Join(err, result.Model.Close()); err != nil {
			return err
		}
		p.Facts = withMissing(page.RegressionFacts(assessed.name, p.Regression), p.Facts)
	}
	return p.Write(w.path)
}

// withMissing adds those of the other facts whose names are not there yet.
func withMissing(facts, others []page.Fact) []page.Fact {
	for _, other := range others {
		if !slices.ContainsFunc(facts, func(fact page.Fact) bool { return fact.Name == other.Name }) {
			facts = append(facts, other)
		}
	}
	return facts
}

func (w *pageWriter) facts(result *engine.Result) []page.Fact {
	facts := w.scorer.facts()
	if result.BestStep > 0 {
		facts = append(facts, page.Fact{Name: "best step", Value: fmt.Sprint(result.BestStep)})
	}
	return append(facts,
		page.Fact{Name: "steps", Value: fmt.Sprint(result.GlobalStep)},
		page.Fact{Name: "time", Value: formatDuration(result.Duration)},
		page.Fact{Name: "device", Value: result.Device})
}

func (w *pageWriter) lossChart() page.Chart {
	line := page.Line{Name: "one training batch", Points: w.loss.points}
	return page.Chart{Title: "Loss", X: "step", Lines: []page.Line{line}}
}

func (w *pageWriter) scoreChart() page.Chart {
	chart := page.Chart{Title: "Mean squared error", X: "step"}
	if w.scorer.classifies() {
		chart.Title = "Accuracy, %"
	}
	if w.scorer.hasUnits() {
		chart.Title = "RMSE"
	}
	sampled := w.scorer.sample.source.Len()
	all := w.scorer.monitored.source.Len()
	chart.Lines = append(chart.Lines, page.Line{
		Name:   fmt.Sprintf("%d %s examples", sampled, w.scorer.sample.name),
		Points: w.sampleScores.points,
	})
	if sampled < all {
		chart.Lines = append(chart.Lines, page.Line{Name: fmt.Sprint("all ", all), Points: w.wholeScores.points})
	}
	return chart
}
