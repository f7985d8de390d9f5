package conformance

import (
	"fmt"
	"math"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(lossesOfTargets, lossesOfLabels, meanLosses, labelShares) }

var lossShapes = []struct{ rows, classes int }{{1, 2}, {7, 10}, {301, 10}, {5, 1003}}

// loss makes a case of a CrossEntropy whose inputs fill adds.
func loss(name string, floor float32, rows, classes int, fill func(*Arena, *plan.CrossEntropy)) Case {
	build := func(a *Arena) plan.Op {
		o := plan.CrossEntropy{Rows: rows, Classes: classes, LogFloor: floor, Scale: 0.7}
		o.Losses = a.Out(rows)
		o.Grad = a.Out(rows * classes)
		fill(a, &o)
		return o
	}
	name = fmt.Sprintf("cross-entropy %g %s %dx%d", floor, name, rows, classes)
	return Case{Name: name, Tolerance: 3e-6, Build: build}
}

func randomLogits(a *Arena, o *plan.CrossEntropy) plan.Buffer {
	return a.Uniform(o.Rows*o.Classes, -8, 8)
}

// extremeLogits adds four rows of three classes.
func extremeLogits(a *Arena) plan.Buffer {
	return a.Values(
		200, 0, 0,
		1, 2, 3,
		-500, -501, -inf,
		1, nan, 0,
	)
}

func lossesOfTargets() []Case {
	oneHot := func(a *Arena, o *plan.CrossEntropy) {
		targets := make([]float32, o.Rows*o.Classes)
		for i := range o.Rows {
			targets[i*o.Classes+a.rand.IntN(o.Classes)] = 1
		}
		o.Logits = randomLogits(a, o)
		o.Targets = a.Values(targets...)
	}
	soft := func(a *Arena, o *plan.CrossEntropy) {
		o.Logits = randomLogits(a, o)
		o.Targets = a.Uniform(o.Rows*o.Classes, 0, 2/float32(o.Classes))
	}
	extremes := func(a *Arena, o *plan.CrossEntropy) {
		o.Logits = extremeLogits(a)
		o.Targets = a.Values(
			0, 1, 0,
			1, 0, 0,
			1, 0, 0,
			1, 0, 0,
		)
	}
	var cases []Case
	for _, floor := range []float32{-inf, float32(math.Log(1e-4))} {
		for _, shape := range lossShapes {
			cases = append(cases, loss("one-hot", floor, shape.rows, shape.classes, oneHot))
			cases = append(cases, loss("soft", floor, shape.rows, shape.classes, soft))
		}
		cases = append(cases, loss("extremes", floor, 4, 3, extremes))
	}
	return cases
}

func lossesOfLabels() []Case {
	const ignoredFloor = 0 // it would clip every term
	labels := func(a *Arena, o *plan.CrossEntropy) {
		o.Logits = randomLogits(a, o)
		o.Labels = a.IDs(o.Rows, o.Classes)
	}
	extremes := func(a *Arena, o *plan.CrossEntropy) {
		o.Logits = extremeLogits(a)
		o.Labels = a.Ints(1, 0, 2, 0)
	}
	outOfRange := func(a *Arena, o *plan.CrossEntropy) {
		o.Logits = randomLogits(a, o)
		o.Labels = a.Ints(-1, 2, math.MinInt32, math.MaxInt32, 0, 3)
	}
	ignored := func(a *Arena, o *plan.CrossEntropy) {
		o.Logits = randomLogits(a, o)
		o.Labels = a.Ints(plan.IgnoredLabel, 2, 0, plan.IgnoredLabel)
	}
	var cases []Case
	for _, shape := range lossShapes {
		cases = append(cases, loss("labels", ignoredFloor, shape.rows, shape.classes, labels))
	}
	return append(cases,
		loss("labels of extremes", ignoredFloor, 4, 3, extremes),
		loss("labels out of range", ignoredFloor, 6, 3, outOfRange),
		loss("ignored labels", ignoredFloor, 4, 3, ignored),
	)
}

// meanLosses has the ops that the compiler makes of a loss. A GPU merges them if the loss is small.
func meanLosses() []Case {
	var cases []Case
	for _, shape := range []struct{ rows, classes int }{{1, 2}, {7, 10}, {128, 10}, {3, 301}, {257, 3}} {
		for _, ofLabels := range []bool{false, true} {
			cases = append(cases, Case{
				Name:      fmt.Sprint("cross-entropy and its mean ", shape, ofLabels),
				Tolerance: 3e-6,
				BuildOps:  func(a *Arena) []plan.Op { return a.meanLoss(shape.rows, shape.classes, ofLabels) },
			})
		}
	}
	return cases
}

func (a *Arena) meanLoss(rows, classes int, ofLabels bool) []plan.Op {
	o := plan.CrossEntropy{Rows: rows, Classes: classes, LogFloor: -inf, Scale: 1 / float32(rows)}
	o.Losses = a.Out(rows)
	o.Grad = a.Out(rows * classes)
	o.Logits = randomLogits(a, &o)
	mean := plan.Reduce{Out: a.Out(1), X: o.Losses, Outer: 1, N: rows, Inner: 1, Func: plan.Add, Scale: o.Scale}
	if !ofLabels {
		o.Targets = a.Uniform(rows*classes, 0, 2/float32(classes))
		return []plan.Op{o, mean}
	}

	o.Labels = a.IDs(rows, classes)
	for i := 1; i < rows; i += 3 {
		o.Labels.Ints(a.values)[i] = plan.IgnoredLabel
	}
	share := plan.LabelShare{Out: a.Out(1), Labels: o.Labels}
	ops := []plan.Op{o, mean, share}
	for _, b := range []plan.Buffer{mean.Out, o.Grad} {
		ops = append(ops, plan.Map{Out: b, A: b, B: share.Out, Func: plan.Mul, Axes: []plan.Axis{axis(b.Len, 1, 0)}})
	}
	return ops
}

func labelShares() []Case {
	var cases []Case
	for _, ignored := range []int{0, 301, 700} {
		build := func(a *Arena) plan.Op {
			labels := make([]int32, 700)
			for _, place := range a.rand.Perm(len(labels))[:ignored] {
				labels[place] = plan.IgnoredLabel
			}
			return plan.LabelShare{Out: a.Out(1), Labels: a.Ints(labels...)}
		}
		cases = append(cases, Case{Name: fmt.Sprint("label-share ", ignored), Build: build})
	}
	return cases
}
