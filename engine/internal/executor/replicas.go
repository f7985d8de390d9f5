package executor

import (
	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/plan"
)

// This file is for a Fused executor whose steps are several batches. It adds their gradients on
// the device. It does so in the order that a store does, so the weights get the same bits.

// sumsReplicas reports whether an update needs the gradients of several batches.
func (e *Executor) sumsReplicas() bool { return e.OwnsWeights() && e.Spec.Replicas > 1 }

// addSumStages adds a stage that computes a batch, and the two that can follow it.
func (e *Executor) addSumStages(unit *compile.Unit, compute []plan.Op) {
	gradient := e.memory.gradient
	sum := unit.Reserve(gradient.Len)
	e.memory.stepGradient = sum
	// The update checks only the loss of the step's last batch.
	lossCheck := e.statusValue(statusLossCheck)
	checkLoss := plan.Elementwise(plan.Mul, lossCheck, lossCheck, e.statusValue(statusLoss))

	e.stages.compute = unit.Stage(compute...)
	e.stages.startSum = unit.Stage(plan.Elementwise(plan.Copy, sum, gradient, plan.Buffer{}), checkLoss)
	e.stages.addToSum = unit.Stage(plan.Elementwise(plan.Add, sum, sum, gradient), checkLoss)
}

// runReplica computes one of a step's batches. After the last it updates the weights.
func (e *Executor) runReplica(batch int64) error {
	if err := e.program.Run(e.stages.compute, &e.args); err != nil {
		return err
	}
	replicas := int64(e.Spec.Replicas)
	if batch%replicas == 0 {
		return e.program.Run(e.stages.startSum, &e.args)
	}
	if err := e.program.Run(e.stages.addToSum, &e.args); err != nil {
		return err
	}
	if batch%replicas < replicas-1 {
		return nil
	}
	return e.runUpdates(batch / replicas)
}
