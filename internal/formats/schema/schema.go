// Package schema is what a model needs to know about the data that it was trained
// on, to read more of it: the classes, and how features become inputs. It is saved
// with the weights, and docs/formats.md describes it.
package schema

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// A Schema describes one data set.
type Schema struct {
	Input []int `json:"input"` // one example's shape
	// Classes has each output's label, as the data spells it.
	Classes []string `json:"classes"`
	// Names, if it is set, has what people call each class.
	Names []string `json:"names,omitempty"`

	// Pixels are divided by 255. Other features become (x - Mean) / Scale.
	Pixels bool      `json:"pixels,omitempty"`
	Mean   []float64 `json:"mean,omitempty"`
	Scale  []float64 `json:"scale,omitempty"`
	// Frame is set if the training pictures share one.
	Frame *Frame `json:"frame,omitempty"`
	// Fractions says that the training data wrote its pixels from 0 to 1, so that a 1 is white.
	Fractions bool `json:"fractions,omitempty"`

	// Columns names a table's features, and Label its label, which is column
	// LabelAt, from 1. Each is unset where it does not matter or is unknown.
	Columns []string `json:"columns,omitempty"`
	Label   string   `json:"label,omitempty"`
	LabelAt int      `json:"label_at,omitempty"`

	// The fields below need version 2 of the format.

	// Table, if set, takes the place of Mean, Scale and Columns.
	Table Table `json:"table,omitempty"`
	// DecimalMark is set with Table, if the training data showed one.
	DecimalMark string `json:"decimal_mark,omitempty"`
	// Target is set for a regression, which has no classes.
	Target *Target `json:"target,omitempty"`
}

// Outputs returns the number of the model's outputs for an example.
func (s *Schema) Outputs() int {
	if s.Target != nil {
		return 1
	}
	return len(s.Classes)
}

// A Frame says that every picture is one light figure on black, scaled so that its
// longer side is Box pixels, and centred.
type Frame struct {
	Box int `json:"box"`
	// ByMass says that the figure's centre of mass is centred, and not its bounding box.
	ByMass bool `json:"by_mass,omitempty"`
	// Scaled says that the data set's own files are not all of the model's size.
	Scaled bool `json:"scaled,omitempty"`
}

// A Described is a data source that has a schema.
type Described interface {
	Schema() *Schema
}

// Of returns the schema of a data source, or nil if it has none.
func Of(source any) *Schema {
	if described, ok := source.(Described); ok {
		return described.Schema()
	}
	return nil
}

// TargetOf returns how a data source's labels were standardised, or nil if they were not.
func TargetOf(source any) *Target {
	if described := Of(source); described != nil {
		return described.Target
	}
	return nil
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

// Differences lists the ways in which a model that was trained on data of this
// schema would misread data of the other.
func (s *Schema) Differences(other *Schema) (list []string) {
	sameScaling := s.Pixels == other.Pixels && slices.Equal(s.Mean, other.Mean) && slices.Equal(s.Scale, other.Scale)
	if !sameScaling || !reflect.DeepEqual(s.Table, other.Table) {
		list = append(list, "the features are scaled differently")
	}
	if s.Frame != nil && other.Frame == nil {
		list = append(list, "its pictures were each one centred figure on black, and these are not")
	}
	for i := range min(len(s.Classes), len(other.Classes)) {
		oldName, newName := s.ClassNames()[i], other.ClassNames()[i]
		if s.Classes[i] != other.Classes[i] && oldName != newName {
			list = append(list, fmt.Sprintf("the output for the class %q is now for %q", oldName, newName))
		}
	}
	return list
}

// ClassNames returns what to call each class.
func (s *Schema) ClassNames() []string {
	if s.Names != nil {
		return s.Names
	}
	return s.Classes
}

// Pictures reports whether the inputs are the pixels of grey or RGB images.
func (s *Schema) Pictures() bool { return s.Pixels && s.ImageShaped() }

// ImageShaped reports whether an input has the shape of such an image, channels first.
func (s *Schema) ImageShaped() bool {
	return len(s.Input) == 3 && (s.Input[0] == 1 || s.Input[0] == 3)
}
