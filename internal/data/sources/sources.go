// Package sources presents the sets of package corpus to the engine.
package sources

import (
	"errors"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/formats/schema"
)

// DataOf returns a job's data.
func DataOf(c corpus.Corpus) datasets.Data {
	return datasets.Data{Train: Of(c.Train), Validation: Of(c.Validation), Test: Of(c.Test)}
}

// Of returns nil for nil. A table with embedded columns is a datasets.BatchSource, since
// their ids are a second input.
func Of(set *corpus.Set) datasets.Source {
	if set == nil {
		return nil
	}
	embedded, _ := set.Schema().Table.Embedding()
	if set.Streamed() {
		return streamed{withIDs{plain: plain{set}, embedded: embedded}}
	}
	if embedded > 0 {
		return withIDs{plain: plain{set}, embedded: embedded}
	}
	return plain{set}
}

type plain struct{ *corpus.Set }

func (s plain) Shape() datasets.Shape {
	described := s.Schema()
	return datasets.Shape{Input: described.Input, Target: []int{described.Outputs()}, OneHot: described.Target == nil}
}

type withIDs struct {
	plain
	embedded int
}

const targetName = "target"

func (s withIDs) Fields() (inputs []datasets.Field, target datasets.Field) {
	shape := s.Shape()
	if shape.Input[0] > 0 {
		inputs = append(inputs, datasets.Field{Name: schema.NumbersInput, Shape: shape.Input})
	}
	inputs = append(inputs, datasets.Field{Name: schema.CategoriesInput, Type: datasets.Int32, Shape: []int{s.embedded}})
	return inputs, datasets.Field{Name: targetName, Shape: shape.Target}
}

func (s withIDs) Fill(examples []int32, batch datasets.Batch) error {
	width := s.Schema().Input[0]
	outputs := s.Schema().Outputs()
	numbers := batch.Float32[schema.NumbersInput]
	ids := batch.Int32[schema.CategoriesInput]
	targets := batch.Float32[targetName]
	for i, example := range examples {
		s.Inputs(int(example), numbers[i*width:][:width], ids[i*s.embedded:][:s.embedded])
		s.Target(int(example), targets[i*outputs:][:outputs])
	}
	return nil
}

func (withIDs) Example(int, []float32, []float32) error {
	return errors.New("the table has embedded columns, so it must be read as a datasets.BatchSource")
}
