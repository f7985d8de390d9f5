package assess

import (
	"cmp"
	"context"
	"image"
	"slices"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/data/picture"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/support/plain"
	"github.com/trainer/trainer/internal/support/scoring"
)

const (
	// MatrixClasses is the most for which people are shown the whole confusion matrix.
	MatrixClasses = 100

	worstKept      = 24
	commonestShown = 30
)

// A Report is how a model did on labelled examples.
type Report struct {
	Examples int
	Right    int
	Classes  []Class
	// Worst has the mistakes of which the model was surest, surest first.
	Worst []Mistake
	// Confidence counts the guesses by their probability, in equal steps from 0 to 1.
	Confidence [200]ConfidenceBin

	totalLogLoss float64
	ranking      scoring.Ranking
	counts       map[outcome]int // the confusion matrix, without its zeros
}

// A ConfidenceBin counts the guesses in one range of probabilities.
type ConfidenceBin struct{ Guesses, Right int }

// An outcome is a cell of the confusion matrix.
type outcome struct{ label, guess int }

// A Class is how a model did on one class.
type Class struct {
	Name     string
	Examples int // those whose label it is
	Guessed  int // those that were taken for it
	Right    int
}

// A Mistake is a wrong guess. Its Picture is nil unless the examples are images.
type Mistake struct {
	Guess
	Picture *image.NRGBA
}

// A Confusion counts the examples of one class that were taken for another.
type Confusion struct {
	Label int `json:"class"`
	Class int `json:"taken_for"`
	Count int `json:"examples"`
}

// New tries a model on data that has classes.
func New(ctx context.Context, model *engine.Trained, data datasets.Source, described *schema.Schema) (*Report, error) {
	r := &Report{counts: map[outcome]int{}}
	for _, name := range described.ClassNames() {
		r.Classes = append(r.Classes, Class{Name: name})
	}
	if err := Classify(ctx, model, data, r.add); err != nil {
		return nil, err
	}
	if !described.Pictures() {
		return r, nil
	}
	for i, mistake := range r.Worst {
		pixels, err := readPixels(data, mistake.Example)
		if err != nil {
			return nil, err
		}
		r.Worst[i].Picture = picture.Draw(pixels, described.Input)
	}
	return r, nil
}

func (r *Report) add(g Guess) {
	if g.Label == noLabel {
		return
	}
	bins := len(r.Confidence)
	bin := &r.Confidence[min(bins-1, int(g.Probability*float64(bins)))]
	bin.Guesses++
	r.Examples++
	r.totalLogLoss += scoring.LogLoss(g.Outputs, g.Label)
	r.ranking.Add(g.Outputs, g.Label)
	r.Classes[g.Label].Examples++
	r.Classes[g.Class].Guessed++
	r.counts[outcome{label: g.Label, guess: g.Class}]++
	if g.Class != g.Label {
		r.addMistake(g)
		return
	}
	bin.Right++
	r.Right++
	r.Classes[g.Label].Right++
}

// addMistake keeps Worst in order, and no longer than worstKept.
func (r *Report) addMistake(g Guess) {
	g.Outputs = nil
	g.Probabilities = nil
	at := len(r.Worst)
	for at > 0 && r.Worst[at-1].Probability < g.Probability {
		at--
	}
	r.Worst = slices.Insert(r.Worst, at, Mistake{Guess: g})
	r.Worst = r.Worst[:min(worstKept, len(r.Worst))]
}

// Accuracy is from 0 to 1.
func (r *Report) Accuracy() float64 { return float64(r.Right) / float64(max(1, r.Examples)) }

// LogLoss is the mean of minus the logarithm of the right class's probability.
func (r *Report) LogLoss() float64 { return r.totalLogLoss / float64(max(1, r.Examples)) }

// AUC is the area under the ROC curve. It is nil unless there are two classes, with examples of both.
func (r *Report) AUC() *float64 {
	area, ok := r.ranking.AUC()
	if !ok {
		return nil
	}
	return &area
}

// Name returns a class's name, fit to show.
func (r *Report) Name(class int) string { return plain.Text(r.Classes[class].Name) }

// Count returns how many examples with a label were taken for a class.
func (r *Report) Count(label, class int) int { return r.counts[outcome{label: label, guess: class}] }

// Commonest returns the confusions that stand in for a matrix that is too large.
func (r *Report) Commonest() []Confusion {
	list := r.confusions()
	return list[:min(commonestShown, len(list))]
}

// confusions lists them all, commonest first.
func (r *Report) confusions() []Confusion {
	list := []Confusion{} // so that its JSON is a list, and not null
	for cell, count := range r.counts {
		if cell.label != cell.guess {
			list = append(list, Confusion{Label: cell.label, Class: cell.guess, Count: count})
		}
	}
	slices.SortFunc(list, func(a, b Confusion) int {
		return cmp.Or(b.Count-a.Count, a.Label-b.Label, a.Class-b.Class)
	})
	return list
}

// Precision is the share of the guesses of the class that were right, or nil without any.
func (c Class) Precision() *float64 { return share(c.Right, c.Guessed) }

// Recall is the share of its examples that were guessed, or nil without any.
func (c Class) Recall() *float64 { return share(c.Right, c.Examples) }

func share(part, whole int) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}
