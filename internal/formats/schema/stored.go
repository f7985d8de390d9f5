package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/strictjson"
)

// Keys of a weights file's metadata.
const (
	// Key holds the schema.
	Key = "trainer.data"
	// ModelKey holds the model's graph.
	ModelKey = "trainer.model"
)

// freeClasses is how many classes any model may have. A model with more must have a file
// of at least that size, so that a small file cannot make us list a billion classes.
const freeClasses = 10_000

var errMismatch = errors.New("its description of the data does not fit its model")

// Encode returns the value for Key, which is empty for nil.
func (s *Schema) Encode() string {
	if s == nil {
		return ""
	}
	text, _ := json.Marshal(s) // This cannot fail, since its numbers are finite.
	return string(text)
}

// Version returns the version of the file format that an encoded schema needs.
func Version(encoded string) int {
	var added struct{ Table, Target json.RawMessage }
	_ = json.Unmarshal([]byte(encoded), &added) // The empty text, for no schema, sets neither.
	if added.Table != nil || added.Target != nil {
		return 2
	}
	return 1
}

// Stored returns the schema in a file's metadata, or nil if it has none.
func Stored(metadata map[string]string) (*Schema, error) {
	if metadata[Key] == "" {
		return nil, nil
	}
	s := new(Schema)
	if err := strictjson.Unmarshal([]byte(metadata[Key]), s); err != nil {
		return nil, fmt.Errorf("its description of the data: this version cannot read it: %w", err)
	}
	if !s.consistent() {
		return nil, errMismatch
	}
	return s, nil
}

// consistent reports whether the fields agree with each other.
func (s *Schema) consistent() bool {
	hasOnlyIDs := s.Table.IDsOnly() && s.Table.Width() == 0
	if !hasOnlyIDs && graph.CheckShape(s.Input) != nil {
		return false
	}
	width := graph.Size(s.Input)
	switch {
	case s.Names != nil && len(s.Names) != len(s.Classes):
		return false
	case s.Mean != nil && len(s.Mean) != width:
		return false
	case len(s.Scale) != len(s.Mean) || slices.Contains(s.Scale, 0):
		return false
	case s.Columns != nil && len(s.Columns) != width:
		return false
	case s.LabelAt < 0:
		return false
	case s.Target != nil && (s.Target.Scale <= 0 || len(s.Classes) > 0):
		return false
	case s.Target != nil && s.Target.Range != nil && s.Target.Range.Low > s.Target.Range.High:
		return false
	case s.Table != nil && !s.tableFits():
		return false
	}
	return s.Frame == nil || s.frameFits()
}

// tableFits reports whether the table's columns make exactly the inputs.
func (s *Schema) tableFits() bool {
	describedTwice := s.Pixels || s.Mean != nil || s.Columns != nil
	return s.Table.consistent() && !describedTwice && slices.Equal(s.Input, []int{s.Table.Width()})
}

// fits reports whether a model's inputs are those that the data becomes. A model need
// not use them all.
func (s *Schema) fits(inputs []graph.Field) bool {
	embedded, _ := s.Table.Embedding()
	for _, input := range inputs {
		isNumbers := input.Type == graph.Float32 && slices.Equal(input.Shape, s.Input)
		isCategories := input.Type == graph.Int32 && slices.Equal(input.Shape, []int{embedded})
		switch {
		case isNumbers && (len(inputs) == 1 || input.Name == NumbersInput):
		case isCategories && input.Name == CategoriesInput:
		default:
			return false
		}
	}
	return true
}

// frameFits reports whether the inputs are grey pictures with room for the frame's box.
func (s *Schema) frameFits() bool {
	if !s.Pictures() {
		return false
	}
	channels, height, width := s.Input[0], s.Input[1], s.Input[2]
	return channels == 1 && s.Frame.Box >= 1 && s.Frame.Box <= min(height, width)
}

// Read returns the schema for a model that has been loaded: the one in its
// metadata, or else the Default.
func Read(metadata map[string]string) (*Schema, error) {
	model, err := graph.DecodeModel(metadata[ModelKey])
	if err != nil {
		return nil, err
	}
	forward, err := model.Build(max(1, model.Batch))
	if err != nil {
		return nil, err
	}
	inputs := forward.Fields()
	classes := graph.Size(forward.Output.Shape[1:])

	stored, err := Stored(metadata)
	if err != nil {
		return nil, err
	}
	if stored != nil {
		if !stored.fits(inputs) || stored.Outputs() != classes {
			return nil, errMismatch
		}
		return stored, nil
	}
	if len(inputs) > 1 || inputs[0].Type != graph.Float32 {
		const format = "the model has the inputs %s, but data files give one float32 input: use it from Go, or export it"
		return nil, fmt.Errorf(format, graph.DescribeFields(inputs))
	}
	if classes < 2 {
		return nil, errors.New("the model has one output, so it does not classify")
	}
	if classes > max(freeClasses, model.Weights.Len()+len(metadata[ModelKey])) {
		return nil, fmt.Errorf("the model has %d outputs, which is more than it has weights, so it does not classify",
			classes)
	}
	return Default(inputs[0].Shape, classes), nil
}
