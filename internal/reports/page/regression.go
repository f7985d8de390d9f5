package page

import (
	"math"

	"github.com/trainer/trainer/internal/reports/assess"
)

// RegressionFacts returns the headline figures of a regression. split may be empty.
func RegressionFacts(split string, r *assess.Regression) []Fact {
	if split != "" {
		split += " "
	}
	return []Fact{
		{Name: split + "RMSE", Value: assess.Quantity(r.RMSE)},
		{Name: split + "MAE", Value: assess.Quantity(r.MAE)},
		{Name: split + "R²", Value: r.R2Text()},
	}
}

// regressionCharts shows each estimate against its label, and its error against the estimate.
func regressionCharts(r *assess.Regression) []Chart {
	against := Chart{Title: "Predicted against true", X: "true value"}
	errors := Chart{Title: "Predicted minus true", X: "predicted value"}
	low, high := math.Inf(1), math.Inf(-1)
	for _, e := range r.Sample {
		against.Dots = append(against.Dots, Point{X: e.Label, Y: e.Value})
		errors.Dots = append(errors.Dots, Point{X: e.Value, Y: e.Miss()})
		low = min(low, e.Label, e.Value)
		high = max(high, e.Label, e.Value)
	}
	against.Guide = Line{Name: "a perfect model", Points: []Point{{X: low, Y: low}, {X: high, Y: high}}}
	errors.Guide = Line{Name: "a perfect model", Points: []Point{{X: low}, {X: high}}}
	return []Chart{against, errors}
}
