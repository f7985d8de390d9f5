package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/compiler/trace"
	"github.com/trainer/trainer/internal/support/patterns"
	"github.com/trainer/trainer/internal/training"
)

// trace runs the job's model at a batch size. A variable's group is its place in
// Job.Groups, counted from 1. Group 0 has the optimizer's own settings.
func (s *setup) trace(batch int) (*trace.Traced, error) {
	var groups []func(string) bool
	for _, group := range s.Groups {
		groups = append(groups, patterns.Matcher(group.Variables...))
	}
	config := trace.Config{
		Inputs: s.data.Inputs(),
		Target: s.data.Target(),
		Batch:  batch,
		Seed:   s.Seed,
		Frozen: patterns.Matcher(s.Freeze...),
		Group: func(name string) int {
			return 1 + slices.IndexFunc(groups, func(matches func(string) bool) bool { return matches(name) })
		},
	}
	model := func(b *trace.Builder, x, y *gorgonia.Node) (output, loss *gorgonia.Node, err error) {
		return s.Model((*nn.Net)(b), x, y)
	}
	return trace.Run(model, config)
}

// checkPatterns refuses a pattern that matches no variable, since it is most likely misspelt.
func (s *setup) checkPatterns() error {
	var names []string
	for _, v := range s.traced.Variables {
		names = append(names, v.Name)
	}
	names = append(names, s.tableNames()...)
	check := func(what string, list []string) error {
		if pattern, found := patterns.Unused(list, names); found {
			const format = "%s %q, but the model has no such variable; it has %.300s"
			return fmt.Errorf(format, what, pattern, strings.Join(names, ", "))
		}
		if len(list) > 0 && !slices.ContainsFunc(names, patterns.Matcher(list...)) {
			return fmt.Errorf("%s no variable with %q: a pattern with ! only takes back what those before it chose", what, list)
		}
		return nil
	}
	for i, group := range s.Groups {
		what := fmt.Sprintf("optimizer group %d names", i)
		if len(group.Variables) == 0 {
			return fmt.Errorf("%s no variables", what)
		}
		if err := check(what, group.Variables); err != nil {
			return err
		}
		if err := s.checkGroupHasEffect(i, what); err != nil {
			return err
		}
	}
	return check("the job freezes", s.Freeze)
}

// checkGroupHasEffect refuses a group that could never have one. It only warns of a group that
// freezing or a wider group has left with nothing. That may be a program's own, which its user
// cannot take away.
func (s *setup) checkGroupHasEffect(index int, what string) error {
	governs := func(v *trace.Variable) bool { return v.Role == graph.Trained && v.Group == index+1 }
	governsTable := func(table *trace.Table) bool { return !table.Frozen && table.Group == index+1 }
	if slices.ContainsFunc(s.traced.Variables, governs) || slices.ContainsFunc(s.traced.Tables, governsTable) {
		return nil
	}
	list := s.Groups[index].Variables
	names := patterns.Matcher(list...)
	isNamedWeight := func(v *trace.Variable) bool { return v.Role != graph.State && names(v.Name) }
	namesWeights := slices.ContainsFunc(s.traced.Variables, isNamedWeight) || slices.ContainsFunc(s.tableNames(), names)
	isRepeated := slices.ContainsFunc(s.Groups[:index], func(g optim.Group) bool { return slices.Equal(g.Variables, list) })
	problem := what + " only variables that are frozen, are running averages or belong to an earlier group"
	if !namesWeights || isRepeated {
		return errors.New(problem)
	}
	s.Logger.Warn(problem)
	return nil
}

// segmentOf returns the segment that would hold just one variable, which is not Frozen.
func (s *setup) segmentOf(v *trace.Variable) training.Segment {
	segment := training.Segment{Role: v.Role, Len: v.Len()}
	if v.Role == graph.State {
		segment.Rate = v.Rate
	} else {
		segment.Rate, segment.WeightDecay = s.groupSettings(v.Group)
	}
	return segment
}

// groupSettings takes the number of an optimizer group.
func (s *setup) groupSettings(number int) (rate, weightDecay float64) {
	if number == 0 {
		return s.Optimizer.LearningRate, s.Optimizer.WeightDecay
	}
	group := s.Groups[number-1]
	return cmp.Or(group.LearningRate, s.Optimizer.LearningRate), group.WeightDecay
}

// divideVariables fills in how many values the job updates and freezes, and how it updates them.
func (s *setup) divideVariables(spec *training.Spec) {
	var segments []training.Segment
	for _, v := range s.traced.Variables {
		if v.Role == graph.Frozen {
			spec.Frozen += v.Len()
			continue
		}
		spec.Weights += v.Len()
		segment := s.segmentOf(v)
		if last := len(segments) - 1; last >= 0 && updatedAlike(segments[last], segment) {
			segments[last].Len += segment.Len
		} else {
			segments = append(segments, segment)
		}
	}
	// The usual job lists no segments, so that the first version of the formats describes it.
	if len(segments) > 0 && segments[0] != spec.WholeSegment() {
		spec.Segments = segments
	}
}

func updatedAlike(a, b training.Segment) bool {
	b.Len = a.Len
	return a == b
}
