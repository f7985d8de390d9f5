package assess

import (
	"math"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/internal/formats/schema"
)

// Sample returns at most size examples, spread over data, and always the same.
func Sample(data datasets.Source, size int) datasets.Source {
	if data.Len() <= size {
		return data
	}
	part := sample{Source: data, size: size}
	if named, ok := data.(datasets.BatchSource); ok {
		return namedSample{sample: part, whole: named}
	}
	return part
}

type sample struct {
	datasets.Source
	size int
}

func (s sample) Len() int { return s.size }

// Schema keeps the sample's scores in the units of the whole.
func (s sample) Schema() *schema.Schema { return schema.Of(s.Source) }

func (s sample) Example(i int, input, target []float32) error {
	return s.Source.Example(sampled(i, s.size, s.Source.Len()), input, target)
}

type namedSample struct {
	sample
	whole datasets.BatchSource
}

func (s namedSample) Fields() ([]datasets.Field, datasets.Field) { return s.whole.Fields() }

func (s namedSample) Fill(examples []int32, batch datasets.Batch) error {
	chosen := make([]int32, len(examples))
	for i, example := range examples {
		chosen[i] = int32(sampled(int(example), s.size, s.whole.Len()))
	}
	return s.whole.Fill(chosen, batch)
}

// sampled returns which of total examples is number i of a sample. It cuts the data into
// size equal parts, and takes one from each. The offset within a part keeps changing,
// because an even stride might meet the same class every time.
func sampled(i, size, total int) int {
	_, offset := math.Modf(float64(i) * math.Phi)
	return int((float64(i) + offset) * float64(total) / float64(size))
}
