package engine

import (
	"fmt"
	"slices"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/internal/feed"
	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/compiler/graph"
)

// openData checks a job's sources against each other, and returns the training data.
func openData(data datasets.Data) (*feed.Data, error) {
	train, err := feed.Of(data.Train)
	if err != nil {
		return nil, fmt.Errorf("the training data %w", err)
	}
	if train.OneHot && len(train.Target().Shape) != 1 {
		return nil, fmt.Errorf("one-hot targets must have shape [classes], not %v", train.Target().Shape)
	}
	if err := checkHeldOut("test", data.Test, train); err != nil {
		return nil, err
	}
	return train, checkHeldOut("validation", data.Validation, train)
}

func checkHeldOut(name string, source datasets.Source, train *feed.Data) error {
	if source == nil {
		return nil
	}
	data, err := feed.Of(source)
	if err != nil {
		return fmt.Errorf("the %s data %w", name, err)
	}
	alike := func(a, b graph.Field) bool { return a.Type == b.Type && slices.Equal(a.Shape, b.Shape) }
	same := func(a, b graph.Field) bool { return a.Name == b.Name && alike(a, b) }
	if !slices.EqualFunc(data.Inputs(), train.Inputs(), same) || !alike(data.Target(), train.Target()) {
		const format = "the %s data has %d examples of shape %s, but the training data's shape is %s"
		return fmt.Errorf(format, name, data.Len(), data.Describe(), train.Describe())
	}
	return nil
}

// checkIntegers refuses held-out data with an id or a label that the model has no place for.
// Scoring would find that too, but only once the training is over.
func (s *setup) checkIntegers(name string, source datasets.Source) error {
	isInteger := func(field graph.Field) bool { return field.Type == graph.Int32 }
	if source == nil || !slices.ContainsFunc(s.data.Fields, isInteger) {
		return nil
	}
	data, err := feed.Of(source)
	if err != nil {
		return fmt.Errorf("the %s data %w", name, err)
	}
	limits, err := s.scoringLimits()
	if err != nil {
		return err
	}
	if err := data.CheckRanges(s.BatchSize, limits); err != nil {
		return fmt.Errorf("in the %s data, %w", name, err)
	}
	return nil
}

// scoringLimits returns the limits that scoring puts on a batch of each field.
func (s *setup) scoringLimits() ([]compile.IndexLimits, error) {
	var all []compile.IndexLimits
	for _, input := range s.data.Inputs() {
		limits, err := compile.LimitsOf(input.InputOp(s.BatchSize), s.traced.Evaluation)
		if err != nil {
			return nil, err
		}
		all = append(all, limits)
	}
	var labels compile.IndexLimits
	if target := s.data.Target(); target.Type == graph.Int32 {
		classes := s.forward.output[len(s.forward.output)-1]
		labels = slices.Repeat(compile.IndexLimits{{Below: int32(classes), IsLabel: true}}, s.BatchSize*target.Len())
	}
	return append(all, labels), nil
}
