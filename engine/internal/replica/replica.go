// Package replica is a traced model loaded on a device, with its data: it turns a
// batch number into a loss and a gradient, and can apply updates itself.
package replica

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/internal/sampler"
	"github.com/trainer/trainer/internal/compile"
	"github.com/trainer/trainer/internal/graph"
	"github.com/trainer/trainer/internal/job"
	"github.com/trainer/trainer/internal/memory"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/trace"
	"github.com/trainer/trainer/kernels"
)

// Config is what a Replica is made from.
type Config struct {
	Model  *trace.Traced
	Data   datasets.Source
	Batch  int
	Seed   uint64
	Device kernels.Device
	// Local is the resolved job if this process applies its own updates, or nil.
	Local *job.Spec
}

// A Replica allocates nothing once it is loaded.
type Replica struct {
	Config
	program plan.Program
	args    plan.Args
	table   *plan.Table // if the device gathers batches itself

	input, target, weights, moments, grad plan.Buffer
	status                                plan.Buffer // the loss, then the overflow flag

	compute, first, add, update int // stages
}

// Table returns the bytes of a source that is held that way, or nil.
func Table(data datasets.Source) *plan.Table {
	if held, ok := data.(interface{ AsTable() *plan.Table }); ok {
		return held.AsTable()
	}
	return nil
}

// Load compiles the model and puts it on the device.
func Load(c Config) (*Replica, error) {
	r := &Replica{Config: c, table: Table(c.Data)}
	err := r.load()
	if errors.Is(err, memory.ErrTooBig) && r.table != nil {
		r.table = nil // the model may fit if the data stays on the host
		err = r.load()
	}
	if err != nil {
		return nil, err
	}
	r.args.Rows = make([]int32, c.Batch)
	if err := plan.Write(r.program, r.status, []float32{0, 0}); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Replica) load() error {
	layout, shape := r.Model.Layout, r.Data.Shape()
	u := compile.New(layout)
	u.Input, u.Target = u.Reserve(r.Batch*graph.Size(shape.Input)), u.Reserve(r.Batch*graph.Size(shape.Target))
	r.input, r.target, r.weights = u.Input, u.Target, u.Weights
	r.grad, r.status = u.Reserve(layout.Len()), u.Reserve(2)

	// The last layer's gradient comes first, so that activations are freed early.
	roots := append(slices.Clone(r.Model.Grads), r.Model.Loss)
	into := append(compile.Parts(layout, r.grad), plan.Buffer{Offset: r.status.Offset, Len: 1})
	slices.Reverse(roots)
	slices.Reverse(into)
	ops, err := u.Ops(roots, into)
	if err != nil {
		return err
	}
	if r.table != nil {
		ops = slices.Insert(ops, 0, plan.Op(plan.Gather{X: u.Input, Y: u.Target, Table: r.table, Rows: r.Batch}))
	}
	r.compute = u.Stage(ops...)

	if r.Local != nil {
		sum, rule := r.grad, r.Local.UpdateRule()
		if r.Local.Replicas > 1 {
			sum = u.Reserve(layout.Len())
			r.first = u.Stage(plan.Elementwise(plan.Copy, sum, r.grad, plan.Buffer{}))
			r.add = u.Stage(plan.Elementwise(plan.Add, sum, sum, r.grad))
		}
		r.moments = u.Reserve(int(rule) * layout.Len())
		overflow := plan.Buffer{Offset: r.status.Offset + 1, Len: 1}
		r.update = u.Stage(plan.Update{Weights: r.weights, Grad: sum, State: r.moments, Overflow: overflow, Rule: rule})
	}
	r.program, err = u.Load(r.Device.Load)
	return err
}

// Close frees the device's memory.
func (r *Replica) Close() error { return r.program.Close() }

// Compute runs a batch forward and backward, and returns its loss.
func (r *Replica) Compute(batch int64) (float32, error) {
	s := sampler.Sampler{Seed: r.Seed, Len: r.Data.Len()}
	s.Rows(batch, r.args.Rows)
	r.args.Noise = s.Noise(batch)
	if r.table == nil {
		if err := r.feed(); err != nil {
			return 0, err
		}
	}
	if err := r.program.Run(r.compute, &r.args); err != nil {
		return 0, err
	}
	return r.check()
}

// check returns the last loss, or an error if an update has overflowed.
func (r *Replica) check() (float32, error) {
	status, err := r.program.Download(r.status)
	if err != nil {
		return 0, err
	}
	if status[1] != 0 {
		return 0, fmt.Errorf("%w: an update made a weight infinite or NaN; try a lower learning rate", job.ErrDiverged)
	}
	return status[0], nil
}

func (r *Replica) feed() error {
	inputs, err := r.program.Host(r.input)
	if err != nil {
		return err
	}
	targets, err := r.program.Host(r.target)
	if err != nil {
		return err
	}
	if err := Fill(r.Data, r.args.Rows, inputs, targets); err != nil {
		return err
	}
	return errors.Join(r.program.Upload(r.input), r.program.Upload(r.target))
}

// Fill reads examples into vectors that have exactly the room for them.
func Fill(data datasets.Source, rows []int32, inputs, targets []float32) error {
	clear(inputs)
	clear(targets)
	in, out := len(inputs)/len(rows), len(targets)/len(rows)
	for i, row := range rows {
		if err := data.Example(int(row), inputs[i*in:][:in:in], targets[i*out:][:out:out]); err != nil {
			return fmt.Errorf("reading example %d: %w", row, err)
		}
	}
	return nil
}

func (r *Replica) Weights() ([]float32, error)  { return r.program.Host(r.weights) }
func (r *Replica) CommitWeights() error         { return r.program.Upload(r.weights) }
func (r *Replica) Gradient() ([]float32, error) { return r.program.Download(r.grad) }

// Apply adds the gradient of a batch to its step, and if that completes the step
// updates the weights. It and the methods below need Config.Local.
func (r *Replica) Apply(batch int64) (updated bool, err error) {
	k := int64(r.Local.Replicas)
	if k > 1 {
		stage := r.add
		if batch%k == 0 {
			stage = r.first
		}
		if err := r.program.Run(stage, &r.args); err != nil || batch%k < k-1 {
			return false, err
		}
	}
	r.args.Update = r.Local.Coefficients(batch / k)
	return true, r.program.Run(r.update, &r.args)
}

// SetValues loads the weights and the optimizer's moments.
func (r *Replica) SetValues(values []float32) error {
	if r.moments.Len > 0 {
		if err := plan.Write(r.program, r.moments, values[r.weights.Len:]); err != nil {
			return err
		}
	}
	return plan.Write(r.program, r.weights, values)
}

// Values returns a copy of the weights and the optimizer's moments.
func (r *Replica) Values() ([]float32, error) {
	if _, err := r.check(); err != nil {
		return nil, err
	}
	values := make([]float32, 0, r.weights.Len+r.moments.Len)
	for _, b := range []plan.Buffer{r.weights, r.moments} {
		if b.Len > 0 {
			part, err := r.program.Download(b)
			if err != nil {
				return nil, err
			}
			values = append(values, part...)
		}
	}
	return values, nil
}
