package corpus

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

const (
	maxClasses = raw.MaxClasses
	// fewClasses is how many different whole numbers are always taken for classes.
	fewClasses = 20
)

// chooseTask decides whether the labels are classes or numbers, and refuses those that can be neither.
func chooseTask(e *raw.Examples, o Options) (raw.Task, error) {
	task := o.Task
	if o.Like != nil {
		task = taskOf(o.Like)
	}
	if task == "" {
		task = guessTask(e)
		if err := checkGuess(e, task, o); err != nil {
			return "", err
		}
	}
	examples := e.Total()
	switch {
	case task == raw.Regress:
		return task, nil
	case e.Table != nil && len(e.Classes) == examples && examples >= fewClasses && o.Like == nil:
		return "", fmt.Errorf("%s: every row has a different label in %s; --label-column says where the labels are",
			e.Name, labelColumn(e))
	case len(e.Classes) > maxClasses:
		return "", fmt.Errorf("%s: there are more than the limit of %d different labels", e.Name, maxClasses)
	}
	return task, nil
}

func taskOf(s *schema.Schema) raw.Task {
	if s.Target != nil {
		return raw.Regress
	}
	return raw.Classify
}

func labelColumn(e *raw.Examples) string {
	if e.Label == "" {
		return fmt.Sprint("column ", e.LabelAt)
	}
	return fmt.Sprintf("column %.40q", e.Label)
}

// checkGuess says what was guessed. It refuses a regression that rests on two guesses, since
// the first column of most tables is a feature or an id.
func checkGuess(e *raw.Examples, task raw.Task, o Options) error {
	switch {
	case task == raw.Regress && e.LabelGuessed:
		return fmt.Errorf("%s: the first column, %s, holds measurements or ids, and not classes; "+
			"--label-column says where the labels are, by name, by number or as last, and --task confirms this column", e.Name, labelColumn(e))
	case e.LabelGuessed && o.WantsIDs() && len(e.Classes) > fewClasses:
		return fmt.Errorf("%s: the first column, %s, seems to hold ids; --label-column says where the labels are, "+
			"by name, by number or as last, and --task confirms this column", e.Name, labelColumn(e))
	case task == raw.Regress:
		o.Log.Info("taking the labels for quantities to predict; --task classify would take them for classes")
	case len(e.Shape) == 1 && e.Bytes == nil && len(e.Classes) > 2 && !slices.ContainsFunc(e.Numbers, math.IsNaN):
		o.Log.Info("taking the labels for classes; --task regress would take them for quantities", "classes", len(e.Classes))
	}
	return nil
}

// className matches what people call a column of numbered classes.
var className = regexp.MustCompile(`(^|[ _.-])(label|class|category|code|id|type|cluster)$`)

// guessTask takes fractions for quantities. So it does whole numbers, unless they are few, or
// are arranged as classes are.
func guessTask(e *raw.Examples) raw.Task {
	hasFraction := slices.ContainsFunc(e.Numbers, func(x float64) bool { return x != math.Trunc(x) })
	switch {
	case e.OnePerFile || e.LabelDeclared || slices.ContainsFunc(e.Numbers, math.IsNaN):
		return raw.Classify
	case hasFraction:
		return raw.Regress
	}

	uses := map[float64]int{}
	examples := 0
	for class, count := range e.LabelCounts() {
		if count > 0 {
			uses[e.Numbers[class]] += count
			examples += count
		}
	}
	classes := len(uses)
	low, high := slices.Min(e.Numbers), slices.Max(e.Numbers)
	span := high - low + 1

	const rowsForAClass = 5
	repeated := examples >= rowsForAClass*classes
	balanced := repeated && areEven(uses, examples)
	numbered := (low == 0 || low == 1) && span == float64(classes)
	sparse := span > 2*float64(classes)
	namedSo := className.MatchString(cmp.Or(e.Label, "label"))
	switch {
	case e.LabelIsRating && classes > 2 && !className.MatchString(e.Label):
		return raw.Regress
	case classes == examples && examples >= fewClasses && e.Table != nil:
		return raw.Regress
	case classes <= fewClasses, len(e.Shape) > 1:
		return raw.Classify
	case namedSo && numbered && classes < examples, namedSo && repeated && e.Label != "":
		return raw.Classify
	case e.LabelGuessed && repeated:
		return raw.Classify // A regression would be refused.
	case balanced && (numbered || sparse || namedSo):
		return raw.Classify
	}
	return raw.Regress
}

// areEven reports whether the labels are about equally common. Quantities thin out toward their ends.
func areEven(uses map[float64]int, examples int) bool {
	mean := float64(examples) / float64(len(uses))
	rarest := examples
	sumOfSquares := 0
	for _, count := range uses {
		rarest = min(rarest, count)
		sumOfSquares += count * count
	}
	// If labels are drawn evenly, the variance of their counts is about their mean.
	variance := float64(sumOfSquares)/float64(len(uses)) - float64(mean*mean)
	return variance <= 2*mean || 2*float64(rarest) >= mean
}

// labelNumbers returns each example's label as a number.
func labelNumbers(e *raw.Examples) ([]float64, error) {
	numbers := make([]float64, len(e.Labels))
	for i, label := range e.Labels {
		numbers[i] = e.Numbers[label]
		if !(math.Abs(numbers[i]) <= math.MaxFloat32) {
			return nil, fmt.Errorf("%s: example %d has the label %.40q, but a regression needs a finite number",
				e.Name, i+1, e.Classes[label])
		}
	}
	return numbers, nil
}

// fitTarget finds the labels' mean and standard deviation.
func fitTarget(e *raw.Examples) (*schema.Target, error) {
	numbers, err := labelNumbers(e)
	if err != nil {
		return nil, err
	}
	tameOutliers(numbers)
	if slices.Min(numbers) == slices.Max(numbers) {
		return nil, fmt.Errorf("%s: every example has the label %v, so there is nothing to learn", e.Name, numbers[0])
	}
	mean, deviation := meanAndDeviation(&raw.Examples{Shape: []int{1}, Values: raw.Values{Floats: numbers}})
	target := &schema.Target{Mean: mean[0], Scale: deviation[0]}
	if e.LabelIsRating {
		target.Range = &schema.Range{Low: slices.Min(numbers), High: slices.Max(numbers)}
	}
	return target, nil
}
