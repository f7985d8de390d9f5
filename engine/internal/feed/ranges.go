package feed

import (
	"fmt"

	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/floats"
)

// CheckRange returns an error if a batch of a field has an id or a label that the model has
// no row or class for. example gives the number of the example at a place in the batch.
func CheckRange(field graph.Field, limits compile.IndexLimits, words []float32, example func(place int) int) error {
	at := limits.Check(words)
	if at < 0 {
		return nil
	}
	const format = "example %d has the value %d in %q, where the model takes 0 to %d"
	return fmt.Errorf(format, example(at/field.Len()), floats.Ints(words)[at], field.Name, limits[at].Below-1)
}

// CheckRanges reads every example, and calls CheckRange with each field's limits for a batch of that size.
func (d *Data) CheckRanges(batchSize int, limits []compile.IndexLimits) error {
	batch := d.NewBatch(batchSize)
	examples := make([]int32, batchSize)
	example := func(place int) int { return int(examples[place]) }
	for first := 0; first < d.Len(); first += batchSize {
		for i := range examples {
			examples[i] = int32(min(first+i, d.Len()-1)) // The last example also pads the last batch.
		}
		if err := d.Fill(examples, batch); err != nil {
			return err
		}
		for i, field := range d.Fields {
			if err := CheckRange(field, limits[i], batch[i], example); err != nil {
				return err
			}
		}
	}
	return nil
}
