package nn

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/compiler/trace"
	"github.com/trainer/trainer/internal/plan"
)

// SmoothedCrossEntropy is CrossEntropy with PyTorch's label smoothing. That share of each
// target, from 0 to 1, is spread evenly over all the classes. The loss in a score is never
// smoothed, so it can be compared with that of any other job.
func (n *Net) SmoothedCrossEntropy(logits, targets *gorgonia.Node, smoothing float64) *gorgonia.Node {
	b := n.builder()
	if !(smoothing >= 0 && smoothing <= 1) {
		b.Fail(fmt.Errorf("label smoothing must be from 0 to 1, not %g", smoothing))
	}
	plain := n.CrossEntropy(logits, targets) // This checks the shapes.
	switch {
	case !b.Usable(plain) || smoothing == 0:
		return plain
	case trace.TypeOf(targets) == graph.Int32:
		change := b.Map(plan.Mul, n.labelLogitsAboveMean(logits, targets), trace.Constant(float32(smoothing)))
		return b.Map(plan.Add, plain, change)
	}
	return n.CrossEntropy(logits, n.smoothed(targets, smoothing))
}

// smoothed keeps the sum of each row of targets[rows classes], which may be an example's weight.
func (n *Net) smoothed(targets *gorgonia.Node, smoothing float64) *gorgonia.Node {
	b := n.builder()
	rows, classes := targets.Shape()[0], targets.Shape()[1]
	sums := b.Reshape(b.Sum(targets, 1), rows, 1)
	spread := b.Map(plan.Mul, sums, trace.Constant(float32(smoothing/float64(classes))))
	kept := b.Map(plan.Mul, targets, trace.Constant(float32(1-smoothing)))
	return b.Map(plan.Add, kept, spread)
}

// labelLogitsAboveMean returns how far a label's logit lies above the mean of its row, on
// average over the labels that are not ignored. That is what the loss gains if every target
// is spread evenly.
func (n *Net) labelLogitsAboveMean(logits, labels *gorgonia.Node) *gorgonia.Node {
	b := n.builder()
	rows := graph.Size(labels.Shape())
	classes := graph.Size(logits.Shape()) / rows
	// At logits of zero, the loss's derivative is 1/classes less the one-hot label, divided
	// by the number of labels that count. It is zero in the row of an ignored label.
	logits = b.Reshape(logits, rows, classes)
	zeros := b.Map(plan.Greater, logits, logits) // No gradient flows through a comparison.
	shares := b.Apply(graph.Op{Kind: graph.LabelCrossEntropyGrad}, zeros, b.Reshape(labels, rows))
	total := b.Sum(b.Map(plan.Mul, shares, logits), 1)
	if rows > 1 {
		total = b.Sum(total, 0)
	}
	return b.Map(plan.Mul, b.Reshape(total), trace.Constant(-1))
}
