// Package schema is what a model needs to know about the data that it was trained
// on, to read more of it: the classes, and how features become inputs. It is saved
// with the weights, and docs/formats.md describes it.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/trainer/trainer/internal/graph"
)

// Keys of a weights file's metadata.
const (
	Key      = "trainer.data"
	ModelKey = "trainer.model"
)

// A Schema describes one data set.
type Schema struct {
	Input []int `json:"input"` // one example's shape
	// Classes has each output's label as the data spells it, and Names, if it is
	// set, what people call it.
	Classes []string `json:"classes"`
	Names   []string `json:"names,omitempty"`

	// Pixels are divided by 255. Other features become (x - Mean) / Scale.
	Pixels bool      `json:"pixels,omitempty"`
	Mean   []float64 `json:"mean,omitempty"`
	Scale  []float64 `json:"scale,omitempty"`
	Frame  *Frame    `json:"frame,omitempty"`

	// Columns names a table's features, and Label its label, which is column
	// LabelAt, from 1. Each is unset where it does not matter or is unknown.
	Columns []string `json:"columns,omitempty"`
	Label   string   `json:"label,omitempty"`
	LabelAt int      `json:"label_at,omitempty"`
}

// A Frame says that every picture is one light figure on black, scaled so that its
// longer side is Box pixels, and centred.
type Frame struct {
	Box    int  `json:"box"`
	ByMass bool `json:"by_mass,omitempty"` // and otherwise by its bounding box
	// Scaled says that the data set's own files are not all of the model's size.
	Scaled bool `json:"scaled,omitempty"`
}

// Of returns the schema of a data source, or nil if it has none.
func Of(source any) *Schema {
	if described, ok := source.(interface{ Schema() *Schema }); ok {
		return described.Schema()
	}
	return nil
}

// Encode returns the value for Key, which is empty for nil.
func (s *Schema) Encode() string {
	if s == nil {
		return ""
	}
	text, _ := json.Marshal(s) // its numbers are finite
	return string(text)
}

// Default describes data that came with no schema: numbered classes, features
// that are used as they are, and images like MNIST's if they have its size.
func Default(input []int, classes int) *Schema {
	s := &Schema{Input: input, Pixels: len(input) == 3}
	for class := range classes {
		s.Classes = append(s.Classes, strconv.Itoa(class))
	}
	if slices.Equal(input, []int{1, 28, 28}) {
		s.Frame = &Frame{Box: 20, ByMass: true}
	}
	return s
}

// Read returns the schema in the metadata of a model that has been loaded.
func Read(metadata map[string]string) (*Schema, error) {
	var model graph.Model
	if err := json.Unmarshal([]byte(metadata[ModelKey]), &model); err != nil {
		return nil, err
	}
	input, output, err := model.Build(max(1, model.Batch))
	if err != nil {
		return nil, err
	}
	shape, classes := input.Shape[1:], graph.Size(output.Shape[1:])
	if metadata[Key] == "" {
		if classes < 2 {
			return nil, errors.New("the model has one output, so it does not classify")
		}
		return Default(shape, classes), nil
	}
	s := new(Schema)
	if err := json.Unmarshal([]byte(metadata[Key]), s); err != nil {
		return nil, fmt.Errorf("its description of the data: %w", err)
	}
	width := graph.Size(shape)
	if !slices.Equal(s.Input, shape) || len(s.Classes) != classes || s.Names != nil && len(s.Names) != classes ||
		len(s.Mean) != len(s.Scale) || s.Mean != nil && len(s.Mean) != width || slices.Contains(s.Scale, 0) ||
		s.Columns != nil && len(s.Columns) != width || s.LabelAt < 0 ||
		s.Frame != nil && (!s.Pictures() || shape[0] != 1 || s.Frame.Box < 1 || s.Frame.Box > min(shape[1], shape[2])) {
		return nil, errors.New("its description of the data does not fit its model")
	}
	return s, nil
}

// ClassNames returns what to call each class.
func (s *Schema) ClassNames() []string {
	if s.Names != nil {
		return s.Names
	}
	return s.Classes
}

// Pictures reports whether the inputs are grey or RGB images, channels first.
func (s *Schema) Pictures() bool {
	return s.Pixels && len(s.Input) == 3 && (s.Input[0] == 1 || s.Input[0] == 3)
}
