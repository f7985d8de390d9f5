// Package feed reads batches from either kind of source: a datasets.BatchSource, with its
// named fields, or a datasets.Source, which it presents as one float32 input and a target.
package feed

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/internal/sampler"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training"
)

// Data is a source that has been checked.
type Data struct {
	Source datasets.Source
	// Fields lists the inputs, and then the target.
	Fields []graph.Field
	// OneHot says that the target is a vector with a 1 at the example's class.
	OneHot bool

	batches datasets.BatchSource // It is nil for a plain Source.
}

// Of checks a source's description of itself.
func Of(source datasets.Source) (*Data, error) {
	if source.Len() < 1 || source.Len() > math.MaxInt32 {
		return nil, fmt.Errorf("must have 1 to %d examples, not %d", math.MaxInt32, source.Len())
	}
	data := &Data{Source: source}
	if batches, ok := source.(datasets.BatchSource); ok {
		data.batches = batches
		data.OneHot = source.Shape().OneHot
		return data, data.readFields()
	}
	shape := source.Shape()
	data.Fields = []graph.Field{{Name: graph.DefaultInput, Shape: shape.Input}, {Name: "target", Shape: shape.Target}}
	data.OneHot = shape.OneHot
	return data, nil
}

var types = map[datasets.Type]graph.Type{datasets.Float32: graph.Float32, datasets.Int32: graph.Int32}

func (d *Data) readFields() error {
	inputs, target := d.batches.Fields()
	if len(inputs) == 0 {
		return errors.New("has no inputs")
	}
	taken := map[string]bool{}
	for _, field := range slices.Concat(inputs, []datasets.Field{target}) {
		holds, knownType := types[field.Type]
		switch {
		case field.Name == "" || !utf8.ValidString(field.Name):
			return fmt.Errorf("has a field whose name, %q, is empty or is not UTF-8", field.Name)
		case taken[field.Name]:
			return fmt.Errorf("has two fields called %q", field.Name)
		case !knownType:
			return fmt.Errorf("has a field %q that is neither Float32 nor Int32", field.Name)
		}
		if err := graph.CheckShape(field.Shape); err != nil {
			return fmt.Errorf("has a field %q whose %w", field.Name, err)
		}
		taken[field.Name] = true
		d.Fields = append(d.Fields, graph.Field{Name: field.Name, Type: holds, Shape: field.Shape})
	}
	return nil
}

// Len is the number of examples.
func (d *Data) Len() int { return d.Source.Len() }

// Order returns the order in which a job with that seed takes the examples.
func (d *Data) Order(seed uint64) sampler.Sampler {
	order := sampler.Sampler{Seed: seed, Len: d.Len()}
	if blocked, ok := d.Source.(training.BlockedData); ok {
		order.Block = blocked.BlockLen()
	}
	return order
}

// Inputs describes each input of an example.
func (d *Data) Inputs() []graph.Field { return d.Fields[:len(d.Fields)-1] }

// Target describes the target of an example.
func (d *Data) Target() graph.Field { return d.Fields[len(d.Fields)-1] }

// Named reports whether the source is a datasets.BatchSource.
func (d *Data) Named() bool { return d.batches != nil }

// Classifies reports whether the targets are classes, and so are scored by accuracy.
func (d *Data) Classifies() bool { return d.OneHot || d.Target().Type == graph.Int32 }

// Describe says what an example is, for messages and for a job's fingerprint.
func (d *Data) Describe() string {
	if !d.Named() {
		return fmt.Sprintf("%v to %v", d.Fields[0].Shape, d.Target().Shape)
	}
	return fmt.Sprintf("%s to %v %v", graph.DescribeFields(d.Inputs()), d.Target().Type, d.Target().Shape)
}

// A tableSource holds its examples as bytes, from which a device can gather batches by itself.
type tableSource interface {
	AsTable() *plan.Table
}

// Table returns the bytes of a source that is held that way, or nil.
func (d *Data) Table() *plan.Table {
	if source, ok := d.Source.(tableSource); ok {
		return source.AsTable()
	}
	return nil
}

// A Batch has the words of some examples: one vector for each field, in their order.
type Batch [][]float32

// NewBatch returns room for that many examples.
func (d *Data) NewBatch(examples int) Batch {
	batch := make(Batch, len(d.Fields))
	for i, field := range d.Fields {
		batch[i] = make([]float32, examples*field.Len())
	}
	return batch
}

// Part returns the examples of a batch from one place up to another.
func (d *Data) Part(batch Batch, from, to int) Batch {
	part := make(Batch, len(batch))
	for i, field := range d.Fields {
		part[i] = slices.Clip(batch[i][from*field.Len() : to*field.Len()])
	}
	return part
}

// Fill reads examples into a batch that has exactly the room for them.
func (d *Data) Fill(examples []int32, batch Batch) error {
	if d.Named() {
		return d.fillNamed(examples, batch, d.byName(batch))
	}
	inputs, targets := batch[0], batch[1]
	clear(inputs)
	clear(targets)
	inputLen, targetLen := len(inputs)/len(examples), len(targets)/len(examples)
	for i, example := range examples {
		input := slices.Clip(inputs[i*inputLen:][:inputLen])
		target := slices.Clip(targets[i*targetLen:][:targetLen])
		if err := d.Source.Example(int(example), input, target); err != nil {
			return fmt.Errorf("reading example %d: %w", example, err)
		}
	}
	return nil
}

// byName returns the same memory as a BatchSource takes it.
func (d *Data) byName(batch Batch) datasets.Batch {
	named := datasets.Batch{Float32: map[string][]float32{}, Int32: map[string][]int32{}}
	for i, field := range d.Fields {
		if field.Type == graph.Int32 {
			named.Int32[field.Name] = floats.Ints(batch[i])
		} else {
			named.Float32[field.Name] = batch[i]
		}
	}
	return named
}

// fillNamed may run on a goroutine of a Reader, where the caller could not recover a panic.
func (d *Data) fillNamed(examples []int32, batch Batch, named datasets.Batch) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("reading examples: Fill panicked: %v", p)
		}
	}()
	for _, words := range batch {
		clear(words)
	}
	if err := d.batches.Fill(examples, named); err != nil {
		return fmt.Errorf("reading examples: %w", err)
	}
	return d.checkInPlace(batch, named)
}

// checkInPlace catches a Fill that put slices of its own in the maps. Its values would
// otherwise be lost, and the model would train on zeros.
func (d *Data) checkInPlace(batch Batch, named datasets.Batch) error {
	for i, field := range d.Fields {
		inPlace := sameMemory(named.Float32[field.Name], batch[i])
		if field.Type == graph.Int32 {
			inPlace = sameMemory(named.Int32[field.Name], floats.Ints(batch[i]))
		}
		if !inPlace {
			return fmt.Errorf("reading examples: Fill replaced the slice of %q, but it must write into that slice", field.Name)
		}
	}
	if len(named.Float32)+len(named.Int32) != len(d.Fields) {
		return errors.New("reading examples: Fill added a slice to the batch, under a name or type that Fields does not list")
	}
	return nil
}

func sameMemory[T any](a, b []T) bool { return len(a) == len(b) && &a[0] == &b[0] }
