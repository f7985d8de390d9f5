package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/internal/feed"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/support/scoring"
)

// A Score says how well a model's outputs match the targets.
type Score struct {
	Examples int
	// Accuracy, from 0 to 1, is set for one-hot targets and for integer labels: how often
	// the largest output is the right class.
	Accuracy float64
	// MeanSquaredError is set for other targets. For data from package files, it is in
	// the label's own units, squared.
	MeanSquaredError float64
}

// A FullScore has further figures. They are apart because programs compare Scores as values.
type FullScore struct {
	Score
	// Loss is the mean log loss for classes, times any class weights. For other targets it
	// is the mean squared error as the model sees it. It does not come from the Model's loss.
	Loss float64
	// AUC is the area under the ROC curve. HasAUC says that it is set, which takes exactly
	// two classes, and examples of both.
	AUC    float64
	HasAUC bool
}

// canScore checks one example's output against its target. An output has one value for each
// value of a float32 target. For each label it has a last axis of classes.
func canScore(output []int, target graph.Field) error {
	compared := output
	if target.Type == graph.Int32 {
		if len(output) == 0 || output[len(output)-1] < 2 {
			return fmt.Errorf("cannot score outputs of shape %v against labels, since they need a last axis of classes", output)
		}
		compared = output[:len(output)-1]
	}
	if graph.Size(compared) != target.Len() {
		return fmt.Errorf("cannot score outputs of shape %v against targets of shape %v", output, target.Shape)
	}
	return nil
}

// Evaluate scores the model on every example of data.
func (t *Trained) Evaluate(ctx context.Context, data datasets.Source) (Score, error) {
	full, err := t.EvaluateFully(ctx, data)
	return full.Score, err
}

// EvaluateFully is Evaluate with the loss and the AUC.
func (t *Trained) EvaluateFully(ctx context.Context, data datasets.Source) (FullScore, error) {
	if data == nil || data.Len() < 1 {
		return FullScore{}, errors.New("there are no examples to score")
	}
	source, err := feed.Of(data)
	if err != nil {
		return FullScore{}, fmt.Errorf("the data %w", err)
	}
	return t.evaluate(ctx, source)
}

func (t *Trained) evaluate(ctx context.Context, data *feed.Data) (FullScore, error) {
	places, err := t.findInputs(data)
	if err != nil {
		return FullScore{}, err
	}
	if err := canScore(t.output, data.Target()); err != nil {
		return FullScore{}, err
	}
	totals := tally{data: data, classes: graph.Size(t.output)}
	if data.Target().Type == graph.Int32 {
		totals.classes = t.output[len(t.output)-1]
	}
	var examples []int32
	var batch feed.Batch
	inputs := make([][]float32, len(places))
	read := func(first, count int) ([][]float32, error) {
		if len(examples) != count {
			examples = make([]int32, count)
			batch = data.NewBatch(count)
		}
		for i := range examples {
			examples[i] = int32(first + i)
		}
		for i, place := range places {
			inputs[i] = batch[place]
		}
		return inputs, data.Fill(examples, batch)
	}
	use := func(first int, outputs []float32) error { return totals.add(first, outputs, batch[len(batch)-1]) }
	if err := t.forward(ctx, pass{examples: data.Len(), read: read, use: use}); err != nil {
		return FullScore{}, err
	}
	if totals.compared == 0 {
		return FullScore{}, errors.New("every label is ignored, so there is nothing to score")
	}
	return totals.score(), nil
}

// findInputs returns the place of each of the model's inputs among the data's fields.
func (t *Trained) findInputs(data *feed.Data) ([]int, error) {
	var places []int
	for _, input := range t.inputs {
		place := slices.IndexFunc(data.Inputs(), func(field graph.Field) bool { return field.Name == input.Name })
		if !data.Named() && len(t.inputs) == 1 {
			place = 0 // The data gives its one input no name that could disagree.
		}
		if place < 0 || data.Fields[place].Type != input.Type {
			const format = "the model needs the inputs %s, but the data has %s"
			return nil, fmt.Errorf(format, graph.DescribeFields(t.inputs), graph.DescribeFields(data.Inputs()))
		}
		if shape := data.Fields[place].Shape; !accepts(input, shape) {
			if data.Named() {
				return nil, fmt.Errorf("%q has shape %v, but the model needs %v", input.Name, shape, input.Shape)
			}
			return nil, fmt.Errorf("the examples have shape %v, but the model needs %v", shape, input.Shape)
		}
		places = append(places, place)
	}
	return places, nil
}

// A tally compares outputs with their targets.
type tally struct {
	data     *feed.Data
	classes  int
	compared int     // This counts classifications, or else values.
	total    float64 // This counts right classes, or else sums squared errors.
	logLoss  float64
	ranking  scoring.Ranking
}

// add takes a batch that starts with example first.
func (t *tally) add(first int, outputs, targets []float32) error {
	if !t.data.Classifies() {
		for i, output := range outputs {
			miss := float64(output) - float64(targets[i])
			t.total += miss * miss
		}
		t.compared += len(outputs)
		return nil
	}
	for row := range len(outputs) / t.classes {
		var class int
		weight := 1.0
		if t.data.OneHot {
			target := targets[row*t.classes:][:t.classes]
			class = largest(target)
			weight = float64(slices.Max(target))
		} else {
			class = int(floats.Ints(targets)[row])
			if class == nn.Ignore {
				continue
			}
			if class < 0 || class >= t.classes {
				example := first + row/t.data.Target().Len()
				return fmt.Errorf("example %d has the label %d, but the model has classes 0 to %d", example, class, t.classes-1)
			}
		}
		own := outputs[row*t.classes:][:t.classes]
		if class >= 0 {
			t.logLoss += weight * scoring.LogLoss(own, class)
			t.ranking.Add(own, class)
		}
		guess := largest(own)
		if guess >= 0 && guess == class {
			t.total++
		}
		t.compared++
	}
	return nil
}

// largest returns the place of the first largest value, or -1 if there is a NaN.
func largest(values []float32) int { return slices.Index(values, slices.Max(values)) }

func (t *tally) score() FullScore {
	mean := t.total / float64(t.compared)
	if t.data.Classifies() {
		score := FullScore{Score: Score{Examples: t.data.Len(), Accuracy: mean}, Loss: t.logLoss / float64(t.compared)}
		score.AUC, score.HasAUC = t.ranking.AUC()
		return score
	}
	score := FullScore{Score: Score{Examples: t.data.Len(), MeanSquaredError: mean}, Loss: mean}
	if target := schema.TargetOf(t.data.Source); target != nil {
		score.MeanSquaredError *= target.Scale * target.Scale
	}
	return score
}

// score evaluates a model on the job's validation and test data, and logs the
// results. It returns the second, or nil if there is no test data.
func (s *setup) score(ctx context.Context, model *Trained, step int64) (test *FullScore, err error) {
	on := func(name string, source datasets.Source) (*FullScore, error) {
		if source == nil {
			return nil, nil
		}
		data, err := feed.Of(source)
		if err != nil {
			return nil, fmt.Errorf("the %s data %w", name, err)
		}
		score, err := model.evaluate(ctx, data)
		err = cmp.Or(err, model.Close())
		if err != nil {
			return nil, fmt.Errorf("scoring the model on the %s data: %w", name, err)
		}
		switch {
		case data.Target().Type == graph.Int32 && data.Target().Len() > 1:
			// A model of sequences is judged by its loss.
			s.Logger.Info("scored", "global_step", step, name+"_accuracy", score.Accuracy, name+"_loss", score.Loss)
		case data.Classifies():
			s.Logger.Info("scored", "global_step", step, name+"_accuracy", score.Accuracy)
		case schema.TargetOf(source) != nil:
			s.Logger.Info("scored", "global_step", step, name+"_rmse", math.Sqrt(score.MeanSquaredError))
		default:
			s.Logger.Info("scored", "global_step", step, name+"_mean_squared_error", score.MeanSquaredError)
		}
		return &score, nil
	}
	if !s.hasHeldOutData() {
		s.Logger.Info("there is no test data, so there is no score")
	}
	if _, err := on("validation", s.Data.Validation); err != nil {
		return nil, err
	}
	return on("test", s.Data.Test)
}

// scoreLive is training.Task.Score.
func (r *Run) scoreLive(step int64, variables []float32) error {
	defer r.endLoan()
	s := r.setup
	_, err := s.score(context.Background(), newTrained(s.forward, variables, r.lendTables(), s.Device), step)
	return err
}
