package plan

import "math"

// CrossEntropy computes Losses[Rows] from Logits[Rows,Classes] and Targets[Rows,Classes]:
//
//	Losses = -sum(Targets x max(log softmax(Logits), LogFloor))
//
// It also computes Grad[Rows,Classes], the derivative of Scale x Losses by Logits. A
// LogFloor of minus infinity gives the usual loss.
//
// Labels[Rows], which holds int32 class numbers, may be given instead of Targets. It
// stands for one-hot targets, and LogFloor is then taken to be minus infinity. A label
// that is out of range gives a loss of NaN and the gradient of a row of zero targets.
// IgnoredLabel gives that gradient too, and a loss of zero.
type CrossEntropy struct {
	Losses, Grad, Logits, Targets Buffer
	Labels                        Buffer
	Rows, Classes                 int
	LogFloor, Scale               float32
}

func (o CrossEntropy) Operands() []Operand {
	n := o.Rows * o.Classes
	targets := n
	if o.Labels.Len > 0 {
		targets = 0
	}
	return []Operand{
		writes(o.Losses, o.Rows),
		writes(o.Grad, n),
		reads(o.Logits, n),
		reads(o.Targets, targets),
		optional(reads(o.Labels, o.Rows)),
	}
}

func (o CrossEntropy) Reference(arena []float32, _ *Args) {
	losses, labels := o.Losses.In(arena), o.Labels.Ints(arena)
	for row := range o.Rows {
		from, to := row*o.Classes, (row+1)*o.Classes
		grad, logits := o.Grad.In(arena)[from:to], o.Logits.In(arena)[from:to]
		if labels == nil {
			losses[row] = o.rowLoss(grad, logits, o.Targets.In(arena)[from:to], float64(o.LogFloor))
			continue
		}
		oneHot := make([]float32, o.Classes)
		known := inRange(labels[row], o.Classes)
		if known {
			oneHot[labels[row]] = 1
		}
		losses[row] = o.rowLoss(grad, logits, oneHot, math.Inf(-1))
		if !known && labels[row] != IgnoredLabel {
			losses[row] = float32(math.NaN())
		}
	}
}

// rowLoss returns the loss of one row, and writes its gradient.
func (o CrossEntropy) rowLoss(grad, logits, targets []float32, logFloor float64) float32 {
	logP := logSoftmax(logits)
	unclipped := make([]float64, len(targets)) // the targets whose terms lie above the floor
	var loss, mass float64
	for j, target := range targets {
		if target != 0 {
			loss -= float64(target) * max(logP[j], logFloor)
		}
		if logP[j] >= logFloor {
			unclipped[j] = float64(target)
			mass += unclipped[j]
		}
	}
	for j := range grad {
		grad[j] = float32((math.Exp(logP[j])*mass - unclipped[j]) * float64(o.Scale))
	}
	return float32(loss)
}

func logSoftmax(x []float32) []float64 {
	top := math.Inf(-1)
	for _, v := range x {
		top = max(top, float64(v))
	}
	sum := 0.0
	for _, v := range x {
		sum += math.Exp(float64(v) - top)
	}
	out := make([]float64, len(x))
	for i, v := range x {
		out[i] = float64(v) - top - math.Log(sum)
	}
	return out
}
