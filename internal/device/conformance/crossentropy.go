package conformance

import (
	"fmt"
	"math"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(lossesOfTargets, lossesOfLabels, labelShares) }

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
