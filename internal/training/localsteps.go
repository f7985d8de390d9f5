package training

import (
	"errors"
	"fmt"
	"math"

	"github.com/trainer/trainer/internal/plan"
)

// With local steps, a unit of work is LocalSteps batches and not one. A worker trains on
// them from the step's weights, with an optimizer whose moments start at zero. It sends
// the weights that it started from, less those that it ended with, in place of a gradient.
// The store averages a step's units in order, and applies the average with Nesterov
// momentum. That is the outer update.

// MaxLocalSteps bounds the batches of a unit, far above real use.
const MaxLocalSteps = 1 << 16

// OpenMomentum is the OuterMomentum of a job that leaves the choice to Resolve.
const OpenMomentum = -1

// defaultOuterMomentum grows with the number of units in a step. An average moves no
// further than one of its units does, so momentum has to make up for the others.
func defaultOuterMomentum(replicas int) float64 {
	const most = 0.8
	return min(most, 1-1/float64(replicas))
}

// UnitBatches returns the number of batches in a unit of work. Unit u starts with batch
// u times that.
func (s Spec) UnitBatches() int64 { return int64(max(1, s.LocalSteps)) }

// StepBatches returns the number of batches in a step, over all workers.
func (s Spec) StepBatches() int64 { return int64(max(1, s.Replicas)) * s.UnitBatches() }

// DeviceCoefficients returns the scalars with which a device applies a batch's gradient
// to its own weights. A lone process does that, and so does any worker within a unit.
func (s Spec) DeviceCoefficients(segment Segment, batch int64) plan.Coefficients {
	if s.LocalSteps == 0 {
		return s.Coefficients(segment, batch)
	}
	// The schedule runs over the whole job, but the moments are only as old as the unit.
	inUnit := batch % s.UnitBatches()
	done := batch/s.StepBatches()*s.UnitBatches() + inUnit
	optimizer := s.optimizerOf(segment)
	optimizer.WarmupSteps *= s.UnitBatches()
	rate := optimizer.RateAt(done, s.Steps*s.UnitBatches())
	return s.coefficients(segment, 1, rate, inUnit)
}

func (s Spec) checkLocalSteps() error {
	if s.LocalSteps == 0 {
		if s.OuterRate != 0 || s.OuterMomentum != 0 {
			return errors.New("an outer rate or momentum needs local steps")
		}
		return nil
	}
	switch {
	case s.LocalSteps < 0 || s.LocalSteps > MaxLocalSteps:
		return fmt.Errorf("local steps must be 1 to %d, not %d", MaxLocalSteps, s.LocalSteps)
	case !s.Sync:
		return errors.New("local steps need sync mode")
	case s.Steps > MaxSteps/s.UnitBatches():
		return fmt.Errorf("a job with %d local steps may have up to %d steps", s.LocalSteps, MaxSteps/s.UnitBatches())
	case !(s.OuterRate > 0 && s.OuterRate <= math.MaxFloat32):
		return fmt.Errorf("the outer rate must be a finite number above 0, not %g", s.OuterRate)
	case s.OuterMomentum != OpenMomentum && !(s.OuterMomentum >= 0 && s.OuterMomentum < 1):
		return fmt.Errorf("the outer momentum must be at least 0 and below 1, not %g", s.OuterMomentum)
	}
	return nil
}
