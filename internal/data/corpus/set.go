package corpus

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/columns"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
)

// A Set is examples that fit a schema. Package sources makes it a datasets.Source. Many
// goroutines may read it at once.
type Set struct {
	examples *raw.Examples
	schema   *schema.Schema
	table    plan.Table
	encoder  *columns.Encoder // nil unless the schema has a Table
	// numbers has each label of a regression, in its own units.
	numbers      []float64
	classWeights []float32 // nil if they are all 1
	// stream is set if the examples stay on disk. The set then has no labels and no encoder of its own.
	stream *stream
}

// A Preparer makes sets for one schema. Many goroutines may use it at once.
type Preparer struct {
	schema     *schema.Schema
	vocabulary columns.Vocabulary
}

// NewPreparer does the work that all the sets share.
func NewPreparer(s *schema.Schema) *Preparer {
	return &Preparer{schema: s, vocabulary: columns.NewVocabulary(s.Table)}
}

// Prepare takes examples that were read with the schema as their Options.Like.
func (p *Preparer) Prepare(e *raw.Examples) (*Set, error) {
	if err := checkShape(e, p.schema, "the model takes"); err != nil {
		return nil, err
	}
	return p.convert(e)
}

// convert takes examples as a file has them. They must have the schema's size.
func (p *Preparer) convert(e *raw.Examples) (*Set, error) {
	if p.schema.Pixels && e.Whole == nil {
		if err := convertPixels(e, p.schema); err != nil {
			return nil, err
		}
	}
	return p.newSet(e)
}

// newSet takes examples whose pixels, if they are pixels, have been converted already.
func (p *Preparer) newSet(e *raw.Examples) (_ *Set, err error) {
	s := p.schema
	set := &Set{
		examples: e,
		schema:   s,
		table:    plan.Table{Pixels: e.Bytes, Width: graph.Size(s.Input), Classes: len(s.Classes)},
	}
	if e.Whole != nil {
		set.stream, err = newStream(e, s)
		return set, err
	}
	if s.Target != nil {
		set.numbers, err = labelNumbers(e)
	} else {
		set.table.Labels, err = numberLabels(e, s)
	}
	if err != nil {
		return nil, err
	}
	if s.Table != nil {
		set.encoder, err = columns.NewEncoder(e, usedColumns(e, s.Table), s.Table, p.vocabulary)
		return set, err
	}
	if s.Mean == nil && slices.ContainsFunc(e.Floats, math.IsNaN) {
		return nil, noTypicalValues(e)
	}
	return set, nil
}

func noTypicalValues(e *raw.Examples) error {
	return fmt.Errorf("%s has missing cells, and the model records no typical values to fill them with", e.Name)
}

// Examples returns the examples that the set was made from.
func (s *Set) Examples() *raw.Examples { return s.examples }

// FileNames returns each example's file, or nil unless each has its own.
func (s *Set) FileNames() []string {
	if !s.examples.OnePerFile || s.stream != nil && s.examples.Whole.Shuffled {
		return nil
	}
	return s.examples.Files
}

// Schema describes the set. It is saved with the weights of a model that is trained on it.
func (s *Set) Schema() *schema.Schema { return s.schema }

// LabelNumbers returns each label of a regression, in its own units.
func (s *Set) LabelNumbers() []float64 { return s.numbers }

// Len is the number of examples.
func (s *Set) Len() int { return s.examples.Total() }

// Example writes the inputs and the target of example i, which hold zeros. It is for a
// schema with no embedded columns.
func (s *Set) Example(i int, input, target []float32) error {
	if s.stream != nil {
		return s.ReadBatch([]int32{int32(i)}, input, nil, target)
	}
	s.Inputs(i, input, nil)
	s.Target(i, target)
	return nil
}

// Inputs writes the features of example i as the model takes them. input holds zeros.
func (s *Set) Inputs(i int, input []float32, ids []int32) {
	first := i * s.table.Width
	switch {
	case s.encoder != nil:
		s.encoder.Encode(i, input, ids)
	case s.schema.Pixels:
		simd.Best.Pixels(input, s.table.Pixels[first:][:s.table.Width])
	default:
		s.standardise(&s.examples.Values, first, input)
	}
}

// standardise leaves a missing value at zero, which is the mean.
func (s *Set) standardise(values *raw.Values, first int, input []float32) {
	for j := range input {
		x := values.At(first + j)
		if s.schema.Mean != nil {
			x = (x - s.schema.Mean[j]) / s.schema.Scale[j]
		}
		if !math.IsNaN(x) {
			input[j] = float32(x)
		}
	}
}

// Target writes a standardised number, or the weight of the example's class at that
// class. If there are no labels, it leaves the target as it is.
func (s *Set) Target(i int, target []float32) {
	switch {
	case len(s.numbers) > 0:
		target[0] = s.schema.Target.Standardise(s.numbers[i])
	case len(s.table.Labels) > 0:
		s.setClass(s.table.Labels[i], target)
	}
}

func (s *Set) setClass(class int32, target []float32) {
	target[class] = 1
	if s.classWeights != nil {
		target[class] = s.classWeights[class]
	}
}

// WriteExamples writes every input and label, for a checksum. It makes the set a training.HeldData.
func (s *Set) WriteExamples(w io.Writer) {
	if s.stream != nil {
		s.writeChecksums(w)
		return
	}
	embedded, _ := s.schema.Table.Embedding()
	words := make([]float32, s.table.Width+embedded)
	input := words[:s.table.Width]
	ids := floats.Ints(words)[s.table.Width:]
	for i := range s.Len() {
		clear(words)
		s.Inputs(i, input, ids)
		_, _ = w.Write(floats.Bytes(words))
	}
	// Those that the set lacks add nothing.
	for _, list := range []any{s.table.Labels, s.numbers, s.classWeights} {
		_ = binary.Write(w, binary.LittleEndian, list)
	}
}

// ClassKeys identifies each class, however it is spelled. It makes the set a training.LabelledData.
func (s *Set) ClassKeys() []string {
	keys := make([]string, len(s.schema.Classes))
	for i, label := range s.schema.Classes {
		keys[i] = classKey(label)
	}
	return keys
}

// AsTable lets a device gather batches of pixels by itself, with their one-hot targets. It
// is nil for other features and targets, and for a stream.
func (s *Set) AsTable() *plan.Table {
	if !s.schema.Pixels || s.schema.Target != nil || s.classWeights != nil || s.stream != nil {
		return nil
	}
	return &s.table
}
