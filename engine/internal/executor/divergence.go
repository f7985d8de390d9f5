package executor

import (
	"fmt"

	"github.com/trainer/trainer/engine/internal/feed"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training"
)

// These are the remedies for a number that is not finite. The learning rate cannot be
// the cause until an update has been made.
const (
	lowerTheRate = "try a lower learning rate"
	checkTheJob  = "check the data and the starting weights for huge values, " +
		"and the model for a logarithm, root or division by zero"
)

// divergence returns an error that gives the cause, if the status shows that a number
// has become infinite or NaN since the last poll.
func (e *Executor) divergence(status []float32) error {
	loss := status[statusLoss]
	earlierLossesFinite := floats.Finite(status[statusLossCheck])
	overflowed := status[statusOverflow] != 0
	step := e.monitor.batch/e.Spec.StepBatches() + 1

	// A store would blame its own update for a bad first gradient. A Fused executor
	// need not read the gradient unless the update overflowed.
	gradientFinite := true
	if !e.monitor.updated && e.memory.gradient.Len > 0 && (!e.Fused || overflowed) {
		gradient, err := e.program.Download(e.memory.stepGradient)
		if err != nil {
			return err
		}
		gradientFinite = floats.Finite(gradient...)
	}

	var cause string
	switch {
	case !floats.Finite(loss) && !e.monitor.updated:
		cause = fmt.Sprintf("the loss is %v before any update; %s", loss, checkTheJob)
	case !floats.Finite(loss):
		cause = fmt.Sprintf("the loss is %v by step %d; %s", loss, step, lowerTheRate)
	case !gradientFinite:
		cause = "the gradient is infinite or NaN before any update; " + checkTheJob
	case !earlierLossesFinite:
		cause = fmt.Sprintf("the loss had been infinite or NaN by step %d; %s", step, lowerTheRate)
	case overflowed:
		cause = fmt.Sprintf("by step %d an update had made a weight infinite or NaN; %s", step, lowerTheRate)
	default:
		return nil
	}
	if example := e.badExample(); example != "" {
		cause = example
	}
	return fmt.Errorf("%w: %s", training.ErrDiverged, cause)
}

// badExample reads the batches since the last poll again, and describes their first
// example that is not finite. It returns an empty string if it finds none.
func (e *Executor) badExample() string {
	examples := make([]int32, e.Batch)
	one := e.Data.NewBatch(1)
	// The host runs ahead only of a Fused executor, and only over consecutive batches.
	last := e.monitor.batch
	first := last - int64(e.monitor.unpolled) + 1
	for batch := first; batch <= last; batch++ {
		e.order.Rows(batch, examples)
		for i, example := range examples {
			if err := e.Data.Fill(examples[i:i+1], one); err != nil {
				return "" // The divergence is still the error to report.
			}
			if field := e.badField(one); field != "" {
				return fmt.Sprintf("training example %d has %s that is infinite or NaN; mend or remove it", example, field)
			}
		}
	}
	return ""
}

// badField describes the first field of a batch that is not finite, if there is one.
func (e *Executor) badField(batch feed.Batch) string {
	for i, field := range e.Data.Fields {
		switch {
		case field.Type != graph.Float32 || floats.Finite(batch[i]...):
		case i == len(e.Data.Inputs()):
			return "a target"
		case e.Data.Named():
			return fmt.Sprintf("a value in %q", field.Name)
		default:
			return "an input"
		}
	}
	return ""
}
