package corpus

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// ClassWeights say how much each class counts in the loss.
type ClassWeights struct {
	// Balanced makes every class count equally in all, however many examples it has.
	Balanced bool
	// List has a weight for each class otherwise, in the order of the classes.
	List []float64
}

// weighClasses applies the weights, to training and validation alike, so that the best
// validation loss is the best of what was asked for. It points out a rare class.
func (c Corpus) weighClasses(o Options) error {
	described := c.Train.schema
	if described.Target != nil {
		if o.ClassWeights != nil {
			return errors.New("--class-weights needs labels that are classes, but these are quantities; see --task")
		}
		return nil
	}
	counts := c.Train.classCounts()
	c.warnOfImbalance(counts, o)
	if o.ClassWeights == nil {
		return nil
	}
	weights, err := o.ClassWeights.resolve(counts, described.ClassNames())
	if err != nil {
		return err
	}
	c.Train.classWeights = weights
	if c.Validation != nil {
		c.Validation.classWeights = weights
	}
	return nil
}

// resolve returns weights whose mean over the training examples is 1. So they do not
// change what a learning rate means.
func (w *ClassWeights) resolve(counts []int, names []string) ([]float32, error) {
	given := w.List
	if w.Balanced {
		given = nil
		for _, count := range counts {
			given = append(given, 1/float64(max(1, count)))
		}
	}
	if len(given) != len(counts) {
		return nil, fmt.Errorf("--class-weights has %d weights, but there are %d classes, in the order %.40q",
			len(given), len(counts), names[:min(20, len(names))])
	}
	var examples, total float64
	for class, count := range counts {
		if !(given[class] > 0) || math.IsInf(given[class], 0) {
			return nil, fmt.Errorf("a class's weight must be above 0, not %g", given[class])
		}
		examples += float64(count)
		total += float64(float64(count) * given[class])
	}
	var weights []float32
	for _, weight := range given {
		weights = append(weights, float32(weight*examples/total))
	}
	return weights, nil
}

func (s *Set) classCounts() []int {
	counts := make([]int, len(s.schema.Classes))
	if s.stream != nil {
		for class, count := range s.examples.LabelCounts() {
			counts[s.stream.outputOf[class]] += count
		}
	}
	for _, label := range s.table.Labels {
		counts[label]++
	}
	return counts
}

// warnOfImbalance speaks up where a high accuracy would say little.
func (c Corpus) warnOfImbalance(counts []int, o Options) {
	names := c.Train.schema.ClassNames()
	commonest := slices.Index(counts, slices.Max(counts))
	share := float64(counts[commonest]) / float64(c.Train.Len())
	if share >= 0.9 {
		advice := "look at the AUC, and at each class's recall in trainer eval"
		if o.ClassWeights == nil {
			advice += ", and try --class-weights balanced"
		}
		o.Log.Warn(fmt.Sprintf("a model that never guesses a rare class is right on %.1f%% of the training examples; %s",
			100*share, advice), "commonest", names[commonest])
	}
	if c.Validation == nil {
		return
	}
	var absent []string
	for class, held := range c.Validation.classCounts() {
		if held == 0 && counts[class] > 0 {
			absent = append(absent, names[class])
		}
	}
	if absent == nil {
		return
	}
	message := "no example of some classes is held out, so the validation score says nothing about them"
	if !c.Train.Streamed() {
		message += "; a share, such as --validation-size 0.2, takes some of each class that has two"
	}
	o.Log.Warn(message, "count", len(absent), "first", absent[0])
}
