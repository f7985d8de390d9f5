package executor

import (
	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/plan"
)

// This file is for a job with local steps. The device updates its own weights after each
// batch of a unit, so nothing but the batches crosses to it until the unit ends.

// addUnitStages adds the stages that come before and after a unit's batches.
func (e *Executor) addUnitStages(unit *compile.Unit) {
	weights := e.memory.weights
	start := unit.Reserve(weights.Len)

	begin := []plan.Op{plan.Elementwise(plan.Copy, start, weights, plan.Buffer{})}
	for _, u := range e.stages.updates {
		if u.moments.Len > 0 {
			everywhere := []plan.Axis{{Size: u.moments.Len}}
			begin = append(begin, plan.Map{Func: plan.Copy, Out: u.moments, A: e.statusValue(statusZero), Axes: everywhere})
		}
	}
	e.stages.beginUnit = unit.Stage(begin...)

	// The weights go back to the step's, since the next unit may be of the same step.
	e.stages.endUnit = unit.Stage(
		plan.Elementwise(plan.Sub, e.memory.gradient, start, weights),
		plan.Elementwise(plan.Copy, weights, start, plan.Buffer{}))
}

// RunUnit trains on the batches of a unit, with moments that start at zero. Gradient then
// gives the weights before the unit less those after it.
//
// It calls giveUp before each batch. If that returns true, so does RunUnit, and the
// executor is then good only for closing.
func (e *Executor) RunUnit(unit int64, giveUp func() bool) (gaveUp bool, err error) {
	if err := e.runStage(e.stages.beginUnit); err != nil {
		return false, err
	}
	batches := e.Spec.UnitBatches()
	for i := range batches {
		if giveUp() {
			return true, nil
		}
		if err := e.Run(unit*batches + i); err != nil {
			return false, err
		}
	}
	if err := e.runStage(e.stages.endUnit); err != nil {
		return false, err
	}
	if err := e.startDownloads(e.memory.gradient); err != nil {
		return false, err
	}
	e.Loss() // This finds any divergence in the last batches.
	return false, e.monitor.err
}
