package nn

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/compiler/trace"
	"github.com/trainer/trainer/internal/plan"
)

// Ignore is the label of a place that counts in no loss or score, such as the padding of a
// short sequence. It is PyTorch's ignore_index.
const Ignore = plan.IgnoredLabel

// CrossEntropy is the mean over the batch of -sum(targets x log softmax(logits)).
//
// If the targets are float32, both are [batch, classes], and the targets are one-hot or
// probabilities. If they are int32 labels, the logits have their shape followed by the
// classes, and the mean is over every label that is not Ignore. If all are, the loss is 0.
func (n *Net) CrossEntropy(logits, targets *gorgonia.Node) *gorgonia.Node {
	b := n.builder()
	if b.Usable(logits, targets) && trace.TypeOf(targets) == graph.Int32 {
		return n.labelCrossEntropy(logits, targets)
	}
	if b.Usable(logits, targets) && len(targets.Shape()) < len(logits.Shape()) {
		const format = "the cross-entropy got float32 targets of shape %v for logits of shape %v: give integer labels, or one-hot targets"
		b.Fail(fmt.Errorf(format, []int(targets.Shape()), []int(logits.Shape())))
		return nil
	}
	return b.Apply(graph.Op{Kind: graph.CrossEntropy}, logits, targets)
}

func (n *Net) labelCrossEntropy(logits, labels *gorgonia.Node) *gorgonia.Node {
	b := n.builder()
	if !b.InJob("CrossEntropy with labels") {
		return nil
	}
	shape, labelShape := []int(logits.Shape()), []int(labels.Shape())
	last := len(shape) - 1
	// Labels may also have a last dimension of size 1, as a column of a table has.
	if last < 1 || !slices.Equal(labelShape, shape[:last]) && !slices.Equal(labelShape, graph.Resized(shape, last, 1)) {
		const format = "the cross-entropy needs logits with the labels' shape, %v, followed by the classes, but got %v"
		b.Fail(fmt.Errorf(format, labelShape, shape))
		return nil
	}
	rows := graph.Size(labelShape)
	return b.Apply(graph.Op{Kind: graph.LabelCrossEntropy}, b.Reshape(logits, rows, shape[last]), b.Reshape(labels, rows))
}

// ClippedCrossEntropy is the loss of the usual TensorFlow 1 script: minus the mean
// over all batch x classes elements of targets x log(clip(softmax(logits), 1e-4, 1)).
// A clipped element has no gradient.
func (n *Net) ClippedCrossEntropy(logits, targets *gorgonia.Node) *gorgonia.Node {
	return n.builder().Apply(graph.Op{Kind: graph.CrossEntropy, Clipped: true}, logits, targets)
}

// MeanSquaredError is the mean of the squared differences over all elements.
func (n *Net) MeanSquaredError(outputs, targets *gorgonia.Node) *gorgonia.Node {
	b := n.builder()
	if b.Usable(outputs, targets) && trace.TypeOf(targets) == graph.Int32 {
		b.Fail(errors.New("the mean squared error needs float32 targets, but these are integers, which are taken as class labels"))
		return nil
	}
	// Targets of one number each may lack the outputs' last dimension of size 1.
	if b.Usable(outputs, targets) && len(targets.Shape()) == 1 && len(outputs.Shape()) == 2 && outputs.Shape()[1] == 1 {
		targets = b.Reshape(targets, targets.Shape()[0], 1)
	}
	n.requireSameShape("the mean squared error", outputs, targets)
	if !b.Usable() {
		return nil
	}
	count := graph.Size(outputs.Shape())
	difference := b.Map(plan.Sub, outputs, targets)
	total := b.Reshape(b.Map(plan.Mul, difference, difference), count)
	if count > 1 {
		total = b.Sum(total, 0)
	}
	return b.Map(plan.Div, b.Reshape(total), trace.Constant(float32(count)))
}
