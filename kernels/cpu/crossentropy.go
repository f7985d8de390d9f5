package cpu

import (
	"math"

	"github.com/trainer/trainer/internal/plan"
)

func init() {
	register((*program).crossEntropy)
	register((*program).labelShare)
}

// labelShare has too little to do to gain from vectors or threads.
func (p *program) labelShare(o plan.LabelShare) kernel {
	return func() { o.Reference(p.arena, nil) }
}

func (p *program) crossEntropy(o plan.CrossEntropy) kernel {
	if o.Labels.Len > 0 {
		return p.crossEntropyOfLabels(o)
	}
	return p.crossEntropyOfTargets(o)
}

// splitSoftmax returns a kernel that shares the rows of Logits[Rows,Classes] among the threads.
// Before it calls finish on some rows, it leaves each one's maximum in Losses, and
// exp(logits - maximum) in Grad.
func (p *program) splitSoftmax(o plan.CrossEntropy, finish func(from, to int)) kernel {
	losses, grad, logits := o.Losses.In(p.arena), o.Grad.In(p.arena), o.Logits.In(p.arena)
	exp := p.set.Map(plan.Exp)
	n := o.Classes
	return p.split(o.Rows, 40+10*n, func(_ *scratch, from, to int) {
		for i := from; i < to; i++ {
			losses[i] = subtractMax(grad[i*n:][:n], logits[i*n:][:n])
		}
		exp(grad[from*n:to*n], grad[from*n:to*n], nil)
		finish(from, to)
	})
}

// subtractMax writes x less its maximum to out, and returns the maximum.
func subtractMax(out, x []float32) float32 {
	top := x[0]
	for _, v := range x {
		top = max(top, v)
	}
	for i, v := range x {
		out[i] = v - top
	}
	return top
}

// crossEntropyOfTargets takes Targets[Rows,Classes].
func (p *program) crossEntropyOfTargets(o plan.CrossEntropy) kernel {
	losses, grad := o.Losses.In(p.arena), o.Grad.In(p.arena)
	logits, targets := o.Logits.In(p.arena), o.Targets.In(p.arena)
	n := o.Classes
	return p.splitSoftmax(o, func(from, to int) {
		for i := from; i < to; i++ {
			rowLogits, rowTargets, rowGrad := logits[i*n:][:n], targets[i*n:][:n], grad[i*n:][:n]
			top := losses[i]
			total := p.set.Sum(rowGrad)
			logTotal := float32(math.Log(float64(total)))
			var loss float32
			var mass float32 // of the targets whose terms lie above the floor
			for j, target := range rowTargets {
				if target != 0 {
					logP := rowLogits[j] - top - logTotal
					loss -= target * max(logP, o.LogFloor)
					if logP >= o.LogFloor {
						mass += target
					}
				}
			}
			losses[i] = loss
			share := mass / total
			for j, target := range rowTargets {
				if rowLogits[j]-top-logTotal < o.LogFloor {
					target = 0
				}
				rowGrad[j] = (rowGrad[j]*share - target) * o.Scale
			}
		}
	})
}

// crossEntropyOfLabels takes Labels[Rows]. It gives the bits that one-hot targets give.
func (p *program) crossEntropyOfLabels(o plan.CrossEntropy) kernel {
	losses, grad := o.Losses.In(p.arena), o.Grad.In(p.arena)
	logits, labels := o.Logits.In(p.arena), o.Labels.Ints(p.arena)
	n := o.Classes
	return p.splitSoftmax(o, func(from, to int) {
		for i := from; i < to; i++ {
			rowGrad := grad[i*n:][:n]
			label := int(labels[i])
			top := losses[i]
			total := p.set.Sum(rowGrad)
			logTotal := float32(math.Log(float64(total)))
			var mass float32
			switch {
			case label == plan.IgnoredLabel:
				losses[i] = 0
			case label >= 0 && label < n:
				logP := logits[i*n+label] - top - logTotal
				losses[i] = 0 - logP // not -logP, which would make a loss of zero negative
				mass = 1
			default:
				losses[i] = nan
			}
			share := mass / total
			for j := range rowGrad {
				var target float32
				if j == label {
					target = 1
				}
				rowGrad[j] = (rowGrad[j]*share - target) * o.Scale
			}
		}
	})
}
