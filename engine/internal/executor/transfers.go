package executor

import (
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

// SetWeights sends the device the weights of that global step, which pull writes.
func (e *Executor) SetWeights(step int64, pull func(into []float32)) error {
	e.monitor.updated = step > 0
	if e.memory.weights.Len == 0 {
		pull(nil)
		return nil
	}
	host, err := e.program.Host(e.memory.weights)
	if err != nil {
		return err
	}
	pull(host)
	return e.program.Upload(e.memory.weights)
}

// SetFrozen sends the device the values of the Frozen variables.
func (e *Executor) SetFrozen(values []float32) error {
	if e.memory.frozen.Len == 0 {
		return nil
	}
	return plan.Write(e.program, e.memory.frozen, values)
}

// Variables returns a copy of every variable, as the device has them.
func (e *Executor) Variables() ([]float32, error) {
	weights, err := e.checkedWeights()
	if err != nil || e.memory.frozen.Len == 0 {
		return slices.Clone(weights), err
	}
	frozen, err := e.program.Download(e.memory.frozen)
	return slices.Concat(weights, frozen), err
}

// Value returns one of the model's named values in the last batch. It is valid until the next is run.
func (e *Executor) Value(i int) ([]float32, error) { return e.program.Download(e.memory.values[i]) }

// checkedWeights returns the device's weights, unless training has diverged.
func (e *Executor) checkedWeights() ([]float32, error) {
	e.Loss()
	if e.monitor.err != nil {
		return nil, e.monitor.err
	}
	return e.download(e.memory.weights)
}

// SetValues gives a Fused executor the Values of a training.State.
func (e *Executor) SetValues(values []float32) error {
	for _, u := range e.stages.updates {
		if u.moments.Len == 0 {
			continue
		}
		host, err := e.program.Host(u.moments)
		if err != nil {
			return err
		}
		for i := range u.moments.Len / u.Len {
			copy(host[i*u.Len:], e.moment(values, i)[u.From:u.To])
		}
		if err := e.program.Upload(u.moments); err != nil {
			return err
		}
	}
	return plan.Write(e.program, e.memory.weights, values)
}

// Values returns a copy of what a Fused executor holds, as the Values of a training.State.
func (e *Executor) Values() ([]float32, error) {
	weights, err := e.checkedWeights()
	if err != nil {
		return nil, err
	}
	values := make([]float32, e.Spec.StateLen())
	copy(values, weights)
	for _, u := range e.stages.updates {
		if u.moments.Len == 0 {
			continue
		}
		host, err := e.program.Download(u.moments)
		if err != nil {
			return nil, err
		}
		for i := range u.moments.Len / u.Len {
			copy(e.moment(values, i)[u.From:u.To], host[i*u.Len:])
		}
	}
	return values, nil
}

// moment returns one of the moments that follow the weights in a state's values.
func (e *Executor) moment(values []float32, i int) []float32 {
	return values[(1+i)*e.Spec.Weights:][:e.Spec.Weights]
}
