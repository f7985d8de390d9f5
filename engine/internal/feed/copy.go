package feed

import (
	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/internal/formats/schema"
)

// ForAnotherGoroutine returns data that may be read while d is. A program's own Source
// expects one goroutine, so its examples are copied.
func (d *Data) ForAnotherGoroutine() (*Data, error) {
	readFromFiles := schema.Of(d.Source) != nil
	if d.Named() || readFromFiles {
		return d, nil
	}
	examples := make([]int32, d.Len())
	for i := range examples {
		examples[i] = int32(i)
	}
	all := d.NewBatch(d.Len())
	if err := d.Fill(examples, all); err != nil {
		return nil, err
	}
	return Of(copied{examples: d.Len(), shape: d.Source.Shape(), inputs: all[0], targets: all[1]})
}

// copied is a datasets.Source in memory.
type copied struct {
	examples        int
	shape           datasets.Shape
	inputs, targets []float32
}

func (c copied) Len() int              { return c.examples }
func (c copied) Shape() datasets.Shape { return c.shape }

func (c copied) Example(i int, input, target []float32) error {
	copy(input, c.inputs[i*len(input):])
	copy(target, c.targets[i*len(target):])
	return nil
}
