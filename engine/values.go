package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorgonia.org/tensor"

	"github.com/trainer/trainer/internal/formats/weights"
)

// This file has the ways in which a hook reads the model.

var errNoStep = errors.New("this node has not made a step yet")

// Variable returns a copy of one variable of [Run.Model], shaped as in a saved file. It may
// be trained, frozen or a running average. It may have to wait for a GPU.
func (r *Run) Variable(name string) (*tensor.Dense, error) {
	if r.last.Local == 0 {
		return nil, errNoStep
	}
	if slices.Contains(r.setup.tableNames(), name) {
		return nil, fmt.Errorf("%s is a table, which is too large to copy: read its rows with Model and then Rows", name)
	}
	variables, err := r.variables()
	if err != nil {
		return nil, err
	}
	layout := r.setup.traced.Layout()
	var names []string
	for i, values := range layout.Split(variables) {
		if layout[i].Name == name {
			w := weights.Tensor{Weight: layout[i], Values: values}
			return copyOf(w.FileValues(), w.FileShape()), nil
		}
		names = append(names, layout[i].Name)
	}
	return nil, fmt.Errorf("the model has no variable %q; it has %.300s", name, strings.Join(names, ", "))
}

// Value returns a copy of a value that the model has named with [nn.Net.Named]. It is that of
// this node's last batch, in the training graph and before the update. It is for AfterStep and
// End, and may have to wait for a GPU.
func (r *Run) Value(name string) (*tensor.Dense, error) {
	if r.last.Local == 0 {
		return nil, errNoStep
	}
	var names []string
	for i, value := range r.setup.traced.Values {
		if value.Name == name {
			values, err := r.setup.executor.Value(i)
			if err != nil {
				return nil, err
			}
			return copyOf(values, value.Node.Shape), nil
		}
		names = append(names, value.Name)
	}
	return nil, fmt.Errorf("the model has named no value %q with net.Named; it has named %.300q", name, names)
}

func copyOf(values []float32, shape []int) *tensor.Dense {
	return tensor.New(tensor.WithShape(slices.Clone(shape)...), tensor.WithBacking(slices.Clone(values)))
}
