// Package dense reads the tensors and Gorgonia values that users hand over.
package dense

import (
	"fmt"

	"gorgonia.org/tensor"
)

// A Value is a tensor or a Gorgonia scalar.
type Value interface {
	Data() any
	Dtype() tensor.Dtype
}

// Float32s returns a value's elements in row-major order. It may share their memory.
func Float32s(v Value) ([]float32, error) {
	if view, ok := v.(tensor.View); ok && view.IsMaterializable() {
		v = view.Materialize()
	}
	switch data := v.Data().(type) {
	case float32:
		return []float32{data}, nil
	case []float32:
		return data, nil
	}
	return nil, fmt.Errorf("its type is %v, and only float32 is supported", v.Dtype())
}
