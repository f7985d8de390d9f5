// Package weights reads and writes safetensors files, under PyTorch's names and
// layouts. docs/formats.md describes them.
package weights

import (
	"github.com/nlpodyssey/safetensors"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/support/floats"
)

// A file has the first version of the format unless it needs the second. The second allows
// more ops, inputs and kinds of variable. It also allows the descriptions of the model and
// the data to be tensors of bytes, when they are too long for the header.
const (
	firstVersion  = 1
	newestVersion = 2
)

// Keys of the metadata. PyTorch's tools claim "format" for themselves.
const (
	keyPrefix  = "trainer."
	versionKey = "trainer.version"
	modelKey   = schema.ModelKey
	// tablesKey lists the tensors that hold tables, which a reader leaves on the disk.
	tablesKey = "trainer.tables"
)

// descriptionKeys name the entries that become tensors of the same names if they are too long.
var descriptionKeys = []string{modelKey, schema.Key}

// maxHeaderBytes is the limit that the safetensors format sets.
const maxHeaderBytes = 100_000_000

// A Tensor is one weight in its memory layout, which presents itself in the file's.
type Tensor struct {
	graph.Weight
	Values []float32
}

func (t Tensor) DType() safetensors.DType { return safetensors.F32 }
func (t Tensor) DataLen() uint64          { return 4 * uint64(len(t.Values)) }
func (t Tensor) Data() []byte             { return floats.Bytes(t.FileValues()) }

func (t Tensor) Shape() []uint64 {
	shape := []uint64{}
	for _, d := range t.FileShape() {
		shape = append(shape, uint64(d))
	}
	return shape
}

// FileValues returns the values in the order that users see.
func (t Tensor) FileValues() []float32 {
	if !t.Transposed {
		return t.Values
	}
	return transposed(t.Values, t.Weight.Shape[0], t.Weight.Shape[1])
}

func transposed(values []float32, rows, cols int) []float32 {
	out := make([]float32, len(values))
	simd.Best.Transpose(out, rows, values, cols, rows, cols)
	return out
}
