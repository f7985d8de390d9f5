package trace

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// A BatchNorm gives each channel of a batch mean 0 and variance 1. The channels are axis 1.
// In training it uses the batch's own statistics, and in evaluation their running averages.
type BatchNorm struct {
	// Name starts the names of its running averages.
	Name string
	// Rate is the share of each average that a step replaces. PyTorch calls it momentum.
	Rate    float64
	Epsilon float32
}

// runningAverages are the State variables of a BatchNorm.
type runningAverages struct{ mean, variance *Variable }

// Normalize adds a BatchNorm, whose result is multiplied by a weight and added to a bias.
func (b *Builder) Normalize(norm BatchNorm, x, weight, bias *gorgonia.Node) *gorgonia.Node {
	if !b.InJob("BatchNorm", x, weight, bias) {
		return nil
	}
	lower := func(l *lowering, n *gorgonia.Node) (*graph.Node, error) {
		// If Use has chosen the weights to train, every layer keeps its starting values.
		frozen := b.frozen[n] || len(b.chosen) > 0
		return l.batchNorm(norm, n, frozen, l.lower(weight), l.lower(bias))
	}
	return b.applyModal(&modalOp{name: "BatchNorm " + norm.Name, lower: lower}, norm.op(), x, weight, bias)
}

func (norm BatchNorm) op() graph.Op { return graph.Op{Kind: graph.BatchNorm, Epsilon: norm.Epsilon} }

// stockBatchNorm lowers the op that gorgonia.BatchNorm applies before its scale and bias.
func (l *lowering) stockBatchNorm(n *gorgonia.Node) (*graph.Node, error) {
	if l.table == nil {
		return nil, errors.New("only the model of a training job can use gorgonia.BatchNorm")
	}
	if !boolField(n, "training") {
		return nil, errors.New("gorgonia.BatchNorm must be left in training mode: predictions use its running averages by themselves")
	}
	names := l.table.stockNames
	if names[n] == "" {
		names[n] = fmt.Sprintf("batch_norm.%d", len(names))
	}
	norm := BatchNorm{Name: names[n], Rate: floatField(n, "momentum"), Epsilon: float32(floatField(n, "epsilon"))}
	if !(norm.Rate > 0 && norm.Rate <= 1) {
		return nil, fmt.Errorf("the momentum of gorgonia.BatchNorm must be above 0 and at most 1, not %g", norm.Rate)
	}
	shape := []int(n.Shape())
	if len(shape) < 2 {
		return nil, fmt.Errorf("batch norm needs [batch channels ...], but got shape %v", shape)
	}
	ones, zeros := l.Broadcast(l.Scalar(1), shape[1]), l.Broadcast(l.Scalar(0), shape[1])
	return l.batchNorm(norm, n, l.table.builder.frozen[n], ones, zeros)
}

// batchNorm lowers node n. A BatchNorm whose averages are frozen uses them in training too.
func (l *lowering) batchNorm(norm BatchNorm, n *gorgonia.Node, frozen bool, weight, bias *graph.Node) (*graph.Node, error) {
	x := l.lower(inputsOf(n)[0])
	if l.Err != nil {
		return x, nil
	}
	examples, channels, pixels := graph.Around(x.Shape, 1)
	averages, err := l.averagesOf(norm, n, channels, frozen)
	if err != nil {
		return nil, err
	}
	l.modesDiffer = true

	if l.evaluating || averages.mean.Role == graph.Frozen {
		deviation := l.Map(plan.Sqrt, l.Map(plan.Add, averages.variance.node, l.Scalar(norm.Epsilon)))
		scale := l.Map(plan.Div, weight, deviation)
		shift := l.Map(plan.Sub, bias, l.Map(plan.Mul, averages.mean.node, scale))
		scaled := l.Map(plan.Mul, l.Reshape(x, examples, channels, pixels), l.Reshape(scale, channels, 1))
		return l.Map(plan.Add, scaled, l.Reshape(shift, channels, 1)), nil
	}

	count := examples * pixels
	if count < 2 {
		return nil, errors.New("batch norm needs more than one value for each channel: use a larger batch")
	}
	statistics := l.Node(graph.Op{Kind: graph.BatchStatistics, Epsilon: norm.Epsilon}, x, weight, bias)
	// As in PyTorch, the running average is of the unbiased variance.
	unbiased := l.Map(plan.Mul, l.RowOf(statistics, 1), l.Scalar(float32(count)/float32(count-1)))
	averages.mean.statistics = append(averages.mean.statistics, l.RowOf(statistics, 0))
	averages.variance.statistics = append(averages.variance.statistics, unbiased)
	return l.Node(norm.op(), x, weight, bias), nil
}

// averagesOf returns the variables of a BatchNorm, and adds them to the table at its first use.
func (l *lowering) averagesOf(norm BatchNorm, n *gorgonia.Node, channels int, frozen bool) (runningAverages, error) {
	t := l.table
	average := func(suffix string, start float32) *Variable {
		v := &Variable{
			Weight: graph.Weight{Name: norm.Name + suffix, Shape: []int{channels}},
			Role:   graph.Frozen,
			init:   Filled(start),
			made:   n.ID(),
		}
		if !frozen && !t.config.Frozen(v.Name) {
			v.Role = graph.State
			v.Rate = norm.Rate
		}
		return v
	}
	wanted := runningAverages{mean: average(".running_mean", 0), variance: average(".running_var", 1)}
	if wanted.mean.Role != wanted.variance.Role {
		return wanted, fmt.Errorf("freeze both %s and %s, or neither", wanted.mean.Name, wanted.variance.Name)
	}
	averages, known := t.averages[norm.Name]
	if !known {
		averages = runningAverages{t.add(&l.Builder, wanted.mean), t.add(&l.Builder, wanted.variance)}
		t.averages[norm.Name] = averages
	}
	if had := averages.mean.Len(); had != channels {
		return wanted, fmt.Errorf("%s is applied to %d channels and to %d: make a layer for each", norm.Name, had, channels)
	}
	if averages.mean.Role != wanted.mean.Role {
		return wanted, fmt.Errorf("%s is frozen in one of its uses but not in another", norm.Name)
	}
	return averages, nil
}

// combineStatistics gives a State variable its Update, the mean over its layer's uses. A
// layer that only the evaluation graph uses has no statistics, so its averages are Frozen.
func (v *Variable) combineStatistics(b *graph.Builder) {
	if len(v.statistics) == 0 {
		v.Role = graph.Frozen
		v.Rate = 0
		return
	}
	sum := v.statistics[0]
	for _, statistic := range v.statistics[1:] {
		sum = b.Map(plan.Add, sum, statistic)
	}
	v.Update = b.Map(plan.Mul, sum, b.Scalar(1/float32(len(v.statistics))))
}
