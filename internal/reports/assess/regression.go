package assess

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/schema"
)

// An Estimate is the number that a model gives an example, in the label's own units.
type Estimate struct {
	Example      int
	Value, Label float64
}

// Miss is positive if the estimate is too high.
func (e Estimate) Miss() float64 { return e.Value - e.Label }

// HasOneNumber reports whether the data's target is a single quantity.
func HasOneNumber(data datasets.Source) bool {
	return !HasClasses(data) && graph.Size(data.Shape().Target) == 1
}

// A numberSource knows its labels more exactly than a float32 target does.
type numberSource interface {
	LabelNumbers() []float64
}

// Estimates calls use with the estimate for each example, in order.
func Estimates(ctx context.Context, model *engine.Trained, data datasets.Source, use func(Estimate)) error {
	units := cmp.Or(schema.TargetOf(data), &schema.Target{Scale: 1})
	var exact []float64
	if source, ok := data.(numberSource); ok {
		exact = source.LabelNumbers()
	}
	return forEachRow(ctx, model, data, func(r row) {
		estimate := Estimate{Example: r.example, Value: units.Restore(r.outputs[0]), Label: units.Restore(r.target[0])}
		if len(exact) > 0 {
			estimate.Label = exact[r.example]
		}
		use(estimate)
	})
}

// A Regression is how a model did on examples whose labels are quantities.
type Regression struct {
	Examples int     `json:"examples"`
	RMSE     float64 `json:"rmse"`
	MAE      float64 `json:"mae"`
	// R2 is the share of the labels' variance that the model explains. It is nil if they have none.
	R2 *float64 `json:"r2"`

	// Sample has estimates from all over the data, and Worst those with the largest errors, largest first.
	Sample []Estimate `json:"-"`
	Worst  []Estimate `json:"-"`
}

const (
	sampleKept         = 2000
	worstEstimatesKept = 12
)

// NewRegression tries a model on data that has one number for a target.
func NewRegression(ctx context.Context, model *engine.Trained, data datasets.Source) (*Regression, error) {
	r := &Regression{}
	size := min(sampleKept, data.Len())
	var squares, distances float64
	// These describe the labels, by Welford's method. The data may be too large to keep.
	var mean, variation float64
	err := Estimates(ctx, model, data, func(e Estimate) {
		r.Examples++
		squares += e.Miss() * e.Miss()
		distances += math.Abs(e.Miss())
		fromMean := e.Label - mean
		mean += fromMean / float64(r.Examples)
		variation += fromMean * (e.Label - mean)
		for len(r.Sample) < size && sampled(len(r.Sample), size, data.Len()) == e.Example {
			r.Sample = append(r.Sample, e)
		}
		r.noteMiss(e)
	})
	if err != nil {
		return nil, err
	}
	r.RMSE = math.Sqrt(squares / float64(r.Examples))
	r.MAE = distances / float64(r.Examples)
	if variation > 0 {
		r.R2 = new(1 - squares/variation)
	}
	return r, nil
}

// noteMiss keeps Worst in order, and no longer than worstEstimatesKept.
func (r *Regression) noteMiss(e Estimate) {
	at := len(r.Worst)
	for at > 0 && math.Abs(r.Worst[at-1].Miss()) < math.Abs(e.Miss()) {
		at--
	}
	r.Worst = slices.Insert(r.Worst, at, e)
	r.Worst = r.Worst[:min(worstEstimatesKept, len(r.Worst))]
}

// Quantity writes a number for people, with five digits, or with all those before its point.
func Quantity(x float64) string {
	if size := math.Abs(x); size >= 1e4 && size < 1e15 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 5, 64)
}

// R2Text writes R2, or a dash for none.
func (r *Regression) R2Text() string {
	if r.R2 == nil {
		return "-"
	}
	return fmt.Sprintf("%.4f", *r.R2)
}

// WriteText writes the scores for people.
func (r *Regression) WriteText(w io.Writer) error {
	const format = "RMSE: %s\nMAE: %s\nR²: %s\nexamples: %d\n"
	_, err := fmt.Fprintf(w, format, Quantity(r.RMSE), Quantity(r.MAE), r.R2Text(), r.Examples)
	return err
}

// WriteJSON writes the scores for programs.
func (r *Regression) WriteJSON(w io.Writer) error { return json.NewEncoder(w).Encode(r) }
