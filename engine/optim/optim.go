// Package optim describes how gradients change weights. The formulas are
// PyTorch's, and give the same bits on a CPU, a GPU and a parameter server.
package optim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A Rule is an update rule.
type Rule string

const (
	SGD Rule = "sgd"
	// Adam and AdamW use an epsilon of 1e-8.
	Adam  Rule = "adam"
	AdamW Rule = "adamw"
	// Adagrad uses an epsilon of 1e-10.
	Adagrad Rule = "adagrad"
	// RMSprop uses an alpha of 0.99 and an epsilon of 1e-8.
	RMSprop Rule = "rmsprop"
)

// A Schedule changes the learning rate over a job.
type Schedule string

const (
	Constant Schedule = "constant"
	// Cosine falls from the rate towards MinLearningRate, like CosineAnnealingLR.
	Cosine Schedule = "cosine"
	// OneCycle rises from a 25th of the rate to the rate over 30% of the job,
	// then falls to a 250,000th, like OneCycleLR with cycle_momentum off.
	OneCycle Schedule = "one-cycle"
)

// An Optimizer is a rule and its settings.
type Optimizer struct {
	Rule         Rule // SGD if empty
	LearningRate float64
	Momentum     float64 // for SGD only
	// WeightDecay is added to the gradient, times the weight. AdamW instead
	// shrinks the weight directly.
	WeightDecay float64
	Schedule    Schedule // Constant if empty

	// WarmupSteps is the number of steps over which the rate rises in a straight line,
	// from 1/(WarmupSteps+1) of itself. The schedule then runs over the steps that are left.
	WarmupSteps int64
	// MinLearningRate is the rate to which the Cosine schedule falls.
	MinLearningRate float64
	// Betas are for Adam and AdamW only. If both are zero, they are 0.9 and 0.999.
	Betas [2]float64
	// ClipNorm, unless it is zero, scales each batch's gradient down so that its norm over
	// all trained variables is at most this, like clip_grad_norm_.
	ClipNorm float64
}

// Check says what is wrong with the settings, if anything.
func (o Optimizer) Check() error {
	rule := cmp.Or(o.Rule, SGD)
	schedule := cmp.Or(o.Schedule, Constant)
	switch {
	case !slices.Contains([]Rule{SGD, Adam, AdamW, Adagrad, RMSprop}, rule):
		return fmt.Errorf("unknown optimizer %q: use sgd, adam, adamw, adagrad or rmsprop", o.Rule)
	case schedule != Constant && schedule != Cosine && schedule != OneCycle:
		return fmt.Errorf("unknown schedule %q: use constant, cosine or one-cycle", o.Schedule)
	case !(o.LearningRate > 0 && o.LearningRate <= math.MaxFloat32):
		return fmt.Errorf("the learning rate must be a finite number above 0, not %g", o.LearningRate)
	case !(o.Momentum >= 0 && o.Momentum < 1):
		return fmt.Errorf("momentum must be at least 0 and below 1, not %g", o.Momentum)
	case o.Momentum != 0 && rule != SGD:
		return errors.New("momentum applies only to the sgd optimizer")
	case !(o.WeightDecay >= 0 && o.WeightDecay <= math.MaxFloat32):
		return fmt.Errorf("weight decay must be a finite number of at least 0, not %g", o.WeightDecay)
	case !(o.ClipNorm == 0 || float32(o.ClipNorm) > 0 && o.ClipNorm <= math.MaxFloat32):
		return fmt.Errorf("the norm to clip to must be a finite number above 0, not %g", o.ClipNorm)
	}
	return cmp.Or(o.checkSchedule(), o.checkBetas())
}

func (o Optimizer) checkSchedule() error {
	switch {
	case o.WarmupSteps < 0:
		return fmt.Errorf("a warm-up cannot have %d steps", o.WarmupSteps)
	case o.WarmupSteps > 0 && o.Schedule == OneCycle:
		return errors.New("the one-cycle schedule has a warm-up of its own: use warm-up steps with constant or cosine")
	case o.MinLearningRate != 0 && o.Schedule != Cosine:
		return errors.New("a minimum learning rate applies only to the cosine schedule")
	case !(o.MinLearningRate >= 0 && o.MinLearningRate <= o.LearningRate):
		const format = "the minimum learning rate must be from 0 to the learning rate, %g, not %g"
		return fmt.Errorf(format, o.LearningRate, o.MinLearningRate)
	}
	return nil
}

func (o Optimizer) checkBetas() error {
	first, second := o.Betas[0], o.Betas[1]
	switch {
	case first == 0 && second == 0:
		return nil
	case o.Rule != Adam && o.Rule != AdamW:
		return errors.New("betas apply only to the adam and adamw optimizers")
	case !(first >= 0 && first < 1 && second > 0 && second < 1):
		return fmt.Errorf("betas must be below 1, the first at least 0 and the second above 0, not %g and %g", first, second)
	}
	return nil
}

// RateAt returns the learning rate of the update that follows done updates, in a
// job of total updates.
func (o Optimizer) RateAt(done, total int64) float64 {
	if done < o.WarmupSteps {
		return o.LearningRate * float64(done+1) / (float64(o.WarmupSteps) + 1)
	}
	now, end := float64(done-o.WarmupSteps), float64(total-o.WarmupSteps)
	switch o.Schedule {
	case Cosine:
		return anneal(o.LearningRate, o.MinLearningRate, now/end)
	case OneCycle:
		firstRate := o.LearningRate / 25
		lastRate := firstRate / 1e4
		peak := float64(0.3*end) - 1
		if now < peak {
			return anneal(firstRate, o.LearningRate, now/peak)
		}
		return anneal(o.LearningRate, lastRate, (now-peak)/(end-1-peak))
	}
	return o.LearningRate
}

// anneal follows half a cosine as progress goes from 0 to 1. The conversion stops the
// compiler from fusing the multiplication and the addition, which would round otherwise.
func anneal(from, to, progress float64) float64 {
	return to + float64((from-to)/2*(math.Cos(math.Pi*progress)+1))
}
