package nn

import (
	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/graph"
)

// CrossEntropy is the mean over the batch of -sum(targets x log softmax(logits)).
// Both are [batch, classes], and targets are one-hot or probabilities.
func (n *Net) CrossEntropy(logits, targets *gorgonia.Node) *gorgonia.Node {
	return n.builder().Apply(graph.Op{Kind: graph.CrossEntropy}, logits, targets)
}

// ClippedCrossEntropy is the loss of the usual TensorFlow 1 script: minus the mean
// over all batch x classes elements of targets x log(clip(softmax(logits), 1e-4, 1)).
// A clipped element has no gradient.
func (n *Net) ClippedCrossEntropy(logits, targets *gorgonia.Node) *gorgonia.Node {
	return n.builder().Apply(graph.Op{Kind: graph.CrossEntropy, Clipped: true}, logits, targets)
}
