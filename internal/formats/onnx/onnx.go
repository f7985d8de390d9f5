// Package onnx writes an evaluation graph as an ONNX model. Each op's row in package
// graph says which of ONNX's operators stand for it.
package onnx

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/support/memory"
	"github.com/trainer/trainer/internal/training/sparse"
)

// maxBytes leaves room under protobuf's limit of 2 GiB for a message.
const maxBytes = math.MaxInt32 - 1<<27

// Inputs keep their own names. These keep all other values apart from them.
const (
	outputName     = "output"
	variablePrefix = "model."
	valuePrefix    = "trainer."
)

// Encode returns the file for a model that has been checked. flat holds its variables.
// data is the encoded schema of its training data, or is empty. The file holds every row of each table.
func Encode(m *graph.Model, flat []float32, data string, tables ...sparse.Reader) ([]byte, error) {
	bytes := 4*len(flat) + len(data)
	for _, step := range m.Steps {
		bytes += 4 * len(step.Values)
	}
	for _, table := range m.Tables {
		bytes += 4 * table.Rows * table.Width
	}
	if bytes > maxBytes {
		return nil, errors.New("an ONNX file cannot hold 2 GiB of weights")
	}
	forward, err := m.Build(max(1, m.Batch))
	if err != nil {
		return nil, err
	}
	e := &exporter{firstInput: forward.Inputs[0].InputName()}
	e.addVariables(m, flat)
	if err := e.addTables(m, tables); err != nil {
		return nil, err
	}
	e.addSteps(m.Steps)

	anyBatch := m.Batch == 0
	for _, input := range forward.Inputs {
		name := input.InputName()
		if name == outputName || strings.HasPrefix(name, variablePrefix) || strings.HasPrefix(name, valuePrefix) {
			const format = "an input cannot be called %q, since the file uses %q and names that start with %q or %q"
			return nil, fmt.Errorf(format, name, outputName, variablePrefix, valuePrefix)
		}
		e.graph = e.graph.bytes(graphInput, valueInfo(name, input.Type, input.Shape, anyBatch))
	}
	e.graph = e.graph.bytes(graphOutput, valueInfo(outputName, graph.Float32, forward.Output.Shape, anyBatch))
	if data == "" {
		return model(e.graph), nil
	}
	return withMetadata(model(e.graph), schema.Key, data), nil
}

// An exporter is a graph.Exporter that builds a GraphProto.
type exporter struct {
	graph      message
	values     int
	firstInput string
}

// addVariables leaves out those that serve only the loss.
func (e *exporter) addVariables(m *graph.Model, flat []float32) {
	for i, values := range m.Weights.Split(flat) {
		w := m.Weights[i]
		used := slices.ContainsFunc(m.Steps, func(s graph.Step) bool { return s.Kind == graph.Param && s.Name == w.Name })
		if used {
			e.graph = e.graph.bytes(graphInitializer, wordTensor(e.Variable(w.Name), graph.Float32, w.Shape, values))
		}
	}
}

func (e *exporter) addTables(m *graph.Model, tables []sparse.Reader) error {
	for i, table := range m.Tables {
		if !slices.ContainsFunc(m.Steps, func(s graph.Step) bool { return s.Kind == graph.TableRows && s.Name == table.Name }) {
			continue
		}
		// The values are copied a few times on their way into the message.
		if err := memory.Check("the export of "+table.Name, 4*4*table.Rows*table.Width); err != nil {
			return err
		}
		values := make([]float32, 0, table.Rows*table.Width)
		err := sparse.EachPart(tables[i], func(part []float32) error {
			values = append(values, part...)
			return nil
		})
		if err != nil {
			return err
		}
		shape := []int{table.Rows, table.Width}
		e.graph = e.graph.bytes(graphInitializer, wordTensor(e.Variable(table.Name), graph.Float32, shape, values))
	}
	return nil
}

func (e *exporter) addSteps(steps []graph.Step) {
	var results []string
	for _, step := range steps {
		var in []string
		for _, i := range step.In {
			in = append(in, results[i])
		}
		results = append(results, step.Kind.Row().Export(e, step.Op, in))
	}
	last := results[len(results)-1]
	e.graph = e.graph.bytes(graphNode, node("Identity", outputName, []string{last}, nil))
}

func (e *exporter) newName() string {
	e.values++
	return fmt.Sprint(valuePrefix, e.values)
}

func (e *exporter) Input(name string) string    { return name }
func (e *exporter) Variable(name string) string { return variablePrefix + name }

func (e *exporter) Op(operator string, in []string, attributes ...graph.Attribute) string {
	name := e.newName()
	e.graph = e.graph.bytes(graphNode, node(operator, name, in, attributes))
	return name
}

func (e *exporter) Constant(holds graph.Type, shape []int, words ...float32) string {
	name := e.newName()
	e.graph = e.graph.bytes(graphInitializer, wordTensor(name, holds, shape, words))
	return name
}

func (e *exporter) Ints(values ...int) string {
	name := e.newName()
	e.graph = e.graph.bytes(graphInitializer, int64Tensor(name, values))
	return name
}

func (e *exporter) Shape(dims []int) string {
	fixed := make([]int, len(dims))
	multiples := make([]int, len(dims))
	for i, size := range dims {
		fixed[i] = max(size, 0)
		multiples[i] = max(-size, 0)
	}
	if slices.Equal(fixed, dims) {
		return e.Ints(dims...)
	}
	batch := e.Op("Shape", []string{e.firstInput}, graph.Attribute{Name: "end", Int: 1})
	varying := e.Op("Mul", []string{e.Ints(multiples...), batch})
	return e.Op("Add", []string{e.Ints(fixed...), varying})
}
