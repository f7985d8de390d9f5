package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/trainer/trainer/engine/internal/feed"
	"github.com/trainer/trainer/engine/internal/lookup"
	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/training/sparse"
)

// A predictor is the evaluation graph loaded at one batch size.
type predictor struct {
	batch   int
	program plan.Program
	fields  []graph.Field
	inputs  []plan.Buffer
	limits  []compile.IndexLimits
	output  plan.Buffer
	tables  []sparse.Reader
	lookups *lookup.Tables
	host    [][]float32 // This has the host's memory for each input.
	failed  bool        // The program cannot be used again.
}

// maxPredictBatch is large enough for full speed, and keeps activations small.
const maxPredictBatch = 128

// A model with a fixed batch size is refused if it passes both of these limits, so
// that a small file cannot make a few examples take gigabytes.
const (
	maxPaddingRows  = 1 << 16
	maxPaddingBytes = 64 << 20
)

// A pass takes some examples through a model, a batch at a time.
type pass struct {
	examples int
	// read returns the words of each of the model's inputs, for count examples from first.
	read func(first, count int) ([][]float32, error)
	// use takes the outputs for those examples.
	use func(first int, outputs []float32) error
}

// forward makes a pass. A last partial batch is padded with zeros, which the pass never sees.
func (t *Trained) forward(ctx context.Context, job pass) error {
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	t.warnOfMixing()
	nextPowerOfTwo := 1 << bits.Len(uint(job.examples-1))
	batch := cmp.Or(t.model.Batch, min(maxPredictBatch, nextPowerOfTwo))
	p, err := t.take(batch, job.examples)
	if err != nil {
		return err
	}
	defer t.put(p)
	for first := 0; first < job.examples; first += batch {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		count := min(batch, job.examples-first)
		inputs, err := job.read(first, count)
		if err != nil {
			return err
		}
		outputs, err := p.run(first, inputs)
		if err != nil {
			return err
		}
		if err := job.use(first, outputs[:count*graph.Size(t.output)]); err != nil {
			return err
		}
	}
	return nil
}

// run computes one batch, which starts with example first.
func (p *predictor) run(first int, inputs [][]float32) ([]float32, error) {
	for i, buffer := range p.inputs {
		host, err := p.program.Host(buffer)
		if err != nil {
			return nil, err
		}
		p.host[i] = host
		copied := copy(host, inputs[i])
		clear(host[copied:])
		example := func(place int) int { return first + place }
		if err := feed.CheckRange(p.fields[i], p.limits[i], host, example); err != nil {
			return nil, err
		}
		if err := p.program.Upload(buffer); err != nil {
			p.failed = true
			return nil, err
		}
	}
	if err := p.supplyRows(); err != nil {
		p.failed = true
		return nil, err
	}
	if err := p.program.Run(0, &plan.Args{}); err != nil {
		p.failed = true
		return nil, err
	}
	return p.program.Download(p.output)
}

// supplyRows gives the device the rows of the model's tables that the batch uses.
func (p *predictor) supplyRows() error {
	if err := p.lookups.Find(p.program, p.host); err != nil {
		return err
	}
	wanted, err := p.lookups.Wanted(p.program)
	if err != nil {
		return err
	}
	for i, table := range p.tables {
		if err := table.Lookup(wanted[i]); err != nil {
			return err
		}
	}
	return p.lookups.Upload(p.program)
}

// take returns a predictor of that batch size, for a call with that many examples.
func (t *Trained) take(batch, examples int) (*predictor, error) {
	if p := t.takeIdle(batch); p != nil {
		return p, nil
	}
	forward, err := t.model.Build(batch)
	if err != nil {
		return nil, err
	}
	unit := compile.New(t.model.Weights)
	p := &predictor{batch: batch, fields: forward.Fields(), tables: t.tables, host: make([][]float32, len(forward.Inputs))}
	var inputs []graph.Op
	for _, input := range forward.Inputs {
		inputs = append(inputs, input.Op)
		p.inputs = append(p.inputs, unit.Field(input.Op))
	}
	p.output = unit.Reserve(forward.Output.Len())
	ops, err := unit.Ops([]*graph.Node{forward.Output}, []plan.Buffer{p.output})
	if err != nil {
		return nil, err
	}
	unit.Stage(ops...)
	p.lookups, err = lookup.New(unit, t.model.Tables, inputs)
	if err != nil {
		return nil, err
	}
	if batch-examples > maxPaddingRows && 4*unit.Plan().Size > maxPaddingBytes {
		const format = "the model works only on batches of %d examples, and padding %d to that is past the limit of %d rows"
		return nil, fmt.Errorf(format, batch, examples, maxPaddingRows)
	}
	for _, input := range forward.Inputs {
		limits, err := compile.LimitsOf(input.Op, forward.Output)
		if err != nil {
			return nil, err
		}
		p.limits = append(p.limits, limits)
	}
	p.program, err = unit.Load(t.device.Load)
	if err != nil {
		return nil, err
	}
	if len(t.weights) == 0 {
		return p, nil
	}
	if err := plan.Write(p.program, unit.Weights, t.weights); err != nil {
		return nil, errors.Join(err, p.program.Close())
	}
	return p, nil
}

func (t *Trained) takeIdle(batch int) *predictor {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.idle, func(p *predictor) bool { return p.batch == batch })
	if i < 0 {
		return nil
	}
	p := t.idle[i]
	t.idle = slices.Delete(t.idle, i, i+1)
	return p
}

// put keeps p for another call. If there are many, it drops the one that is longest unused.
func (t *Trained) put(p *predictor) {
	if p.failed {
		_ = p.program.Close() // The caller already has the error that matters.
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle = append(t.idle, p)
	if len(t.idle) > 2*cap(t.slots) {
		_ = t.idle[0].program.Close() // A broken device will fail the next call.
		t.idle = slices.Delete(t.idle, 0, 1)
	}
}
