package sources

import (
	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/internal/formats/schema"
)

// streamed is a set on disk. It is a datasets.BatchSource even with no embedded columns, so
// that a job reads its batches ahead of need, and each in a few large reads.
type streamed struct{ withIDs }

func (s streamed) Fields() (inputs []datasets.Field, target datasets.Field) {
	inputs, target = s.withIDs.Fields()
	if s.embedded == 0 {
		inputs = inputs[:1]
	}
	return inputs, target
}

func (s streamed) Fill(examples []int32, batch datasets.Batch) error {
	if len(examples) == 0 {
		return nil
	}
	return s.ReadBatch(examples, batch.Float32[schema.NumbersInput], batch.Int32[schema.CategoriesInput], batch.Float32[targetName])
}

func (s streamed) Example(i int, input, target []float32) error {
	if s.embedded > 0 {
		return s.withIDs.Example(i, input, target)
	}
	return s.Set.Example(i, input, target)
}
