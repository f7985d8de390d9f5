//go:build gpu

package cuda

import (
	"reflect"

	"github.com/trainer/trainer/internal/plan"
)

func init() {
	register(binder.crossEntropy)
	register(binder.meanLoss)
	register(binder.labelShare)
}

func (b binder) labelShare(o plan.LabelShare) error {
	return b.launch("label_share", 1, threadsFor(o.Labels.Len), o.Out, o.Labels, o.Labels.Len)
}

// A meanLoss is a loss that fits in one block, with the small ops that follow it. They all take
// one launch. It exists only between withLossMeans and the binder.
type meanLoss struct {
	plan.CrossEntropy
	mean  plan.Buffer // It gets the sum of Losses, times Scale.
	share plan.Buffer // If it is present it gets the plan.LabelShare, which then scales mean and Grad.
}

func (b binder) crossEntropy(o plan.CrossEntropy) error { return b.meanLoss(meanLoss{CrossEntropy: o}) }

func (b binder) meanLoss(o meanLoss) error {
	team := lossTeam(o.CrossEntropy)
	if o.Labels.Len > 0 {
		return b.launchTeams("cross_entropy_labels", o.Rows, team,
			o.Losses, o.Grad, o.mean, o.share, o.Logits, o.Labels, o.Rows, o.Classes, team, o.Scale)
	}
	return b.launchTeams("cross_entropy", o.Rows, team,
		o.Losses, o.Grad, o.mean, o.Logits, o.Targets, o.Rows, o.Classes, team, o.LogFloor, o.Scale)
}

// lossTeam returns the number of threads for each row, which is small enough for one block to hold
// every row if it can be. It depends only on the shape, so merging ops never changes a gradient.
func lossTeam(o plan.CrossEntropy) int {
	const maxThreadQuads = 4
	team := teamFor(o.Rows, o.Classes)
	inOneBlock := maxThreads / nextPowerOfTwo(o.Rows)
	if quadsOf(o.Classes) <= maxThreadQuads*inOneBlock {
		return min(team, inOneBlock)
	}
	return team
}

// withLossMeans merges each small loss with the ops that take its mean.
func withLossMeans(ops []plan.Op) []plan.Op {
	var merged []plan.Op
	for len(ops) > 0 {
		op := ops[0]
		ops = ops[1:]
		loss, isLoss := op.(plan.CrossEntropy)
		if isLoss && loss.Rows*lossTeam(loss) <= maxThreads {
			op, ops = mergeLoss(loss, ops)
		}
		merged = append(merged, op)
	}
	return merged
}

// mergeLoss takes what it can from the start of the ops that follow a loss, and returns the rest.
func mergeLoss(loss plan.CrossEntropy, following []plan.Op) (merged meanLoss, rest []plan.Op) {
	merged = meanLoss{CrossEntropy: loss}
	mean := firstAs[plan.Reduce](following).Out
	takeMean := plan.Reduce{Out: mean, X: loss.Losses, Outer: 1, N: loss.Rows, Inner: 1, Func: plan.Add, Scale: loss.Scale}
	if !startsWith(following, takeMean) {
		return merged, following
	}
	merged.mean = mean
	following = following[1:]

	share := firstAs[plan.LabelShare](following).Out
	scale := func(b plan.Buffer) plan.Op {
		return plan.Map{Out: b, A: b, B: share, Func: plan.Mul, Axes: []plan.Axis{{Size: b.Len, StrideA: 1}}}
	}
	correction := []plan.Op{plan.LabelShare{Out: share, Labels: loss.Labels}, scale(mean), scale(loss.Grad)}
	if !startsWith(following, correction...) {
		return merged, following
	}
	merged.share = share
	return merged, following[len(correction):]
}

// firstAs returns the first op if it is an O, and otherwise the zero O.
func firstAs[O plan.Op](ops []plan.Op) (first O) {
	if len(ops) > 0 {
		first, _ = ops[0].(O)
	}
	return first
}

func startsWith(ops []plan.Op, prefix ...plan.Op) bool {
	return len(ops) >= len(prefix) && reflect.DeepEqual(ops[:len(prefix)], prefix)
}
