package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"sync"

	"gorgonia.org/tensor"

	"github.com/trainer/trainer/engine/internal/weights"
	"github.com/trainer/trainer/internal/compile"
	"github.com/trainer/trainer/internal/dense"
	"github.com/trainer/trainer/internal/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cpu"
)

// A Trained is a model's forward pass with fixed weights. Many goroutines may use
// it at once.
type Trained struct {
	model         *graph.Model
	weights       []float32
	device        kernels.Device
	input, output []int // the shapes of one example

	slots chan struct{} // bounds the predictors, each of which holds the weights
	mu    sync.Mutex
	idle  []*predictor
}

// newTrained takes a model that has been built once without error.
func newTrained(model *graph.Model, flat []float32, device kernels.Device) *Trained {
	input, output, _ := model.Build(max(1, model.Batch))
	return &Trained{
		model: model, weights: flat, device: device, input: input.Shape[1:], output: output.Shape[1:],
		slots: make(chan struct{}, runtime.GOMAXPROCS(0)),
	}
}

// Load reads a file that Save wrote, or a checkpoint. A nil device is the CPU.
func Load(path string, device kernels.Device) (t *Trained, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot load %s: %w", path, err)
		}
	}()
	file, err := readWeights(path)
	if err != nil {
		return nil, err
	}
	model, err := file.Model()
	if err != nil {
		return nil, err
	}
	flat, err := file.Weights(model.Weights)
	if err != nil {
		return nil, err
	}
	if device == nil {
		device = cpu.Open(0)
	}
	return newTrained(model, flat, device), nil
}

// Save writes the weights as safetensors, with a description of the model.
func (t *Trained) Save(path string) error { return weights.Describe(t.model, t.weights).Write(path) }

// Weights returns a copy of each weight, by name, shaped as in a saved file.
func (t *Trained) Weights() map[string]*tensor.Dense {
	all := map[string]*tensor.Dense{}
	for name, w := range weights.Describe(t.model, t.weights).Tensors {
		all[name] = tensor.New(tensor.WithShape(w.FileShape()...), tensor.WithBacking(slices.Clone(w.FileValues())))
	}
	return all
}

// Predict returns the model's output for any number of float32 examples, counted
// by the first dimension. Each example may be flattened.
func (t *Trained) Predict(ctx context.Context, inputs *tensor.Dense) (*tensor.Dense, error) {
	if inputs == nil {
		return nil, errors.New("the inputs are nil")
	}
	shape, in, out := []int(inputs.Shape()), graph.Size(t.input), graph.Size(t.output)
	if len(shape) == 0 || shape[0] < 1 || !t.accepts(shape[1:]) {
		return nil, fmt.Errorf("the inputs have shape %v, but the model needs the number of examples and then %v", shape, t.input)
	}
	values, err := dense.Float32s(inputs)
	if err != nil {
		return nil, fmt.Errorf("the inputs: %w", err)
	}
	outputs := make([]float32, shape[0]*out)
	err = t.forward(ctx, shape[0],
		func(first int, batch []float32) error { copy(batch, values[first*in:]); return nil },
		func(first int, batch []float32) { copy(outputs[first*out:], batch) })
	if err != nil {
		return nil, err
	}
	return tensor.New(tensor.WithShape(append([]int{shape[0]}, t.output...)...), tensor.WithBacking(outputs)), nil
}

// accepts reports whether examples of that shape can only mean the model's input.
func (t *Trained) accepts(shape []int) bool {
	squeezed := func(s []int) []int { return slices.DeleteFunc(slices.Clone(s), func(d int) bool { return d == 1 }) }
	return slices.Equal(squeezed(shape), squeezed(t.input)) || slices.Equal(shape, []int{graph.Size(t.input)})
}

// Close frees what predictions left on the device. A GPU needs it before the
// device is closed. The model stays usable.
func (t *Trained) Close() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.idle {
		err = errors.Join(err, p.program.Close())
	}
	t.idle = nil
	return err
}

// A predictor is the forward pass loaded at one batch size.
type predictor struct {
	batch         int
	program       plan.Program
	input, output plan.Buffer
}

// maxPredictBatch is large enough for full speed, and keeps activations small.
const maxPredictBatch = 128

// forward passes n examples through the model, a batch at a time. A last partial
// batch is padded with zeros, which fill and use never see.
func (t *Trained) forward(ctx context.Context, n int, fill func(first int, inputs []float32) error, use func(first int, outputs []float32)) error {
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	p, err := t.take(cmp.Or(t.model.Batch, min(maxPredictBatch, 1<<bits.Len(uint(n-1)))))
	if err != nil {
		return err
	}
	defer t.put(p)
	for first := 0; first < n; first += p.batch {
		rows := min(p.batch, n-first)
		inputs, err := p.program.Host(p.input)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		clear(inputs[rows*graph.Size(t.input):])
		if err := fill(first, inputs[:rows*graph.Size(t.input)]); err != nil {
			return err
		}
		if err := cmp.Or(p.program.Upload(p.input), p.program.Run(0, &plan.Args{})); err != nil {
			return err
		}
		outputs, err := p.program.Download(p.output)
		if err != nil {
			return err
		}
		use(first, outputs[:rows*graph.Size(t.output)])
	}
	return nil
}

func (t *Trained) take(batch int) (*predictor, error) {
	t.mu.Lock()
	if i := slices.IndexFunc(t.idle, func(p *predictor) bool { return p.batch == batch }); i >= 0 {
		defer t.mu.Unlock()
		p := t.idle[i]
		t.idle = slices.Delete(t.idle, i, i+1)
		return p, nil
	}
	t.mu.Unlock()
	input, output, err := t.model.Build(batch)
	if err != nil {
		return nil, err
	}
	u := compile.New(t.model.Weights)
	p := &predictor{batch: batch, input: u.Reserve(input.Len()), output: u.Reserve(output.Len())}
	u.Input = p.input
	ops, err := u.Ops([]*graph.Node{output}, []plan.Buffer{p.output})
	if err != nil {
		return nil, err
	}
	u.Stage(ops...)
	if p.program, err = u.Load(t.device.Load); err != nil {
		return nil, err
	}
	if err := plan.Write(p.program, u.Weights, t.weights); err != nil {
		return nil, errors.Join(err, p.program.Close())
	}
	return p, nil
}

// put keeps p for another call, and drops the longest unused if there are many.
func (t *Trained) put(p *predictor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.idle = append(t.idle, p); len(t.idle) > 2*cap(t.slots) {
		_ = t.idle[0].program.Close() // a broken device will fail the next call
		t.idle = slices.Delete(t.idle, 0, 1)
	}
}
