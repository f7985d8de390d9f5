package graph

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/support/strictjson"
)

// The types of this file are a format. Weights files hold their JSON, remote graphs send
// it, and checkpoints hold a checksum of it. So no key may change, nor their order, and
// a new key must be left out when it is empty. The rest of the package is free to change.

type storedModel struct {
	Weights []storedWeight `json:"weights"`
	Steps   []storedStep   `json:"steps"`
	Batch   int            `json:"batch,omitempty"`
	// Version 2 added this. The keys of a Table are part of the format too.
	Tables []Table `json:"tables,omitempty"`
}

type storedWeight struct {
	Name       string `json:"name"`
	Shape      []int  `json:"shape"`
	Transposed bool   `json:"transposed,omitempty"`
}

type storedStep struct {
	storedOp
	In []int `json:"in,omitempty"`
}

type storedOp struct {
	Kind    string       `json:"op"`
	Name    string       `json:"name,omitempty"`
	Func    string       `json:"func,omitempty"`
	Dims    []int        `json:"dims,omitempty"`
	Order   []int        `json:"order,omitempty"`
	Axis    int          `json:"axis,omitempty"`
	TransA  bool         `json:"trans_a,omitempty"`
	TransB  bool         `json:"trans_b,omitempty"`
	Clipped bool         `json:"clipped,omitempty"`
	Rate    float32      `json:"rate,omitempty"`
	Site    int          `json:"site,omitempty"`
	Window  storedWindow `json:"window,omitzero"`
	Values  storedWords  `json:"values,omitempty"`

	// Version 2 added these.
	Type    storedType `json:"type,omitempty"`
	Start   int        `json:"start,omitempty"`
	End     int        `json:"end,omitempty"`
	Epsilon float32    `json:"epsilon,omitempty"`
	Heads   int        `json:"heads,omitempty"`
	Causal  bool       `json:"causal,omitempty"`
}

type storedWindow struct {
	Size     [2]int `json:"size"`
	Stride   [2]int `json:"stride"`
	Dilation [2]int `json:"dilation"`
	Pad      [2]int `json:"pad"`
	PadEnd   [2]int `json:"pad_end"`
}

// These are the ops and functions that a model of version 1 can have. The lists never grow.
var (
	version1Kinds = []Kind{
		"input", "param", "const", "reshape", "broadcast", "transpose", "map", "reduce", "matmul",
		"softmax", "log_softmax", "conv", "max_pool", "average_pool", "cross_entropy",
	}
	version1Funcs = []plan.Func{
		"copy", "exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "floor", "tanh", "sigmoid", "softplus",
		"relu", "gelu", "rectify", "add", "sub", "mul", "div", "max", "pow", "greater", "at_least", "equal",
	}
)

// Version returns the first version of the format that can hold the model.
func (m *Model) Version() int {
	if len(m.Tables) > 0 {
		return 2
	}
	for _, step := range m.Steps {
		newKind := !slices.Contains(version1Kinds, step.Kind)
		newFunc := step.Func != "" && !slices.Contains(version1Funcs, step.Func)
		namedInput := step.Kind == Input && step.Name != ""
		if newKind || newFunc || namedInput || step.Holds != Float32 {
			return 2
		}
	}
	return 1
}

func storeOp(op Op) storedOp {
	return storedOp{
		Kind:    string(op.Kind),
		Name:    op.Name,
		Func:    string(op.Func),
		Dims:    op.Dims,
		Order:   op.Order,
		Axis:    op.Axis,
		TransA:  op.TransA,
		TransB:  op.TransB,
		Clipped: op.Clipped,
		Rate:    op.Rate,
		Site:    op.Site,
		Window:  storedWindow(op.Window),
		Values:  op.Values,
		Type:    storedType(op.Holds),
		Start:   op.Start,
		End:     op.End,
		Epsilon: op.Epsilon,
		Heads:   op.Heads,
		Causal:  op.Causal,
	}
}

func (s storedOp) op() Op {
	return Op{
		Kind:    Kind(s.Kind),
		Name:    s.Name,
		Func:    plan.Func(s.Func),
		Dims:    s.Dims,
		Order:   s.Order,
		Axis:    s.Axis,
		TransA:  s.TransA,
		TransB:  s.TransB,
		Clipped: s.Clipped,
		Rate:    s.Rate,
		Site:    s.Site,
		Window:  plan.Window(s.Window),
		Values:  s.Values,
		Holds:   Type(s.Type),
		Start:   s.Start,
		End:     s.End,
		Epsilon: s.Epsilon,
		Heads:   s.Heads,
		Causal:  s.Causal,
	}
}

func storeSteps(steps []Step) []storedStep {
	var stored []storedStep
	for _, step := range steps {
		stored = append(stored, storedStep{storeOp(step.Op), step.In})
	}
	return stored
}

// encode cannot fail on the ops of nodes, whose numbers New has checked.
func encode(stored any) []byte {
	text, _ := json.Marshal(stored)
	return text
}

// EncodeOp returns the stored form of a node's op.
func EncodeOp(op Op) []byte { return encode(storeOp(op)) }

// DecodeOp reads what EncodeOp wrote. It refuses a key that it does not know, and
// leaves the other checks to New.
func DecodeOp(text []byte) (Op, error) {
	var stored storedOp
	err := strictjson.Unmarshal(text, &stored)
	return stored.op(), err
}

// EncodeSteps returns the stored form of a list of steps.
func EncodeSteps(steps []Step) []byte { return encode(storeSteps(steps)) }

// Encode returns the stored form of the model.
func (m *Model) Encode() string {
	stored := storedModel{Steps: storeSteps(m.Steps), Batch: m.Batch, Tables: m.Tables}
	for _, w := range m.Weights {
		stored.Weights = append(stored.Weights, storedWeight(w))
	}
	return string(encode(stored))
}

// DecodeModel reads a stored model, and refuses one that it cannot build.
func DecodeModel(text string) (*Model, error) {
	var stored storedModel
	if err := strictjson.Unmarshal([]byte(text), &stored); err != nil {
		return nil, fmt.Errorf("this version cannot read it: %w", err)
	}
	if stored.Batch < 0 {
		return nil, fmt.Errorf("its batch size is %d", stored.Batch)
	}
	model := &Model{Batch: stored.Batch, Tables: stored.Tables}
	for _, w := range stored.Weights {
		model.Weights = append(model.Weights, Weight(w))
	}
	for _, step := range stored.Steps {
		model.Steps = append(model.Steps, Step{step.op(), step.In})
	}
	_, err := model.Build(max(1, model.Batch))
	return model, err
}

// checkAttributes refuses an attribute that belongs to another kind of op, such as a
// function on a product. Whoever wrote it meant something that we would not do.
func (op Op) checkAttributes(allowed []string) error {
	for field, value := range reflect.ValueOf(storeOp(op)).Fields() {
		empty := value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0
		if empty || field.Name == "Kind" {
			continue
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !slices.Contains(allowed, name) {
			return fmt.Errorf("in this version the op %s has no attribute %q", op.Kind, name)
		}
	}
	return nil
}

// storedWords are stored as the base64 of their bytes, because JSON has no infinities.
type storedWords []float32

func (w storedWords) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, floats.Bytes(w)), nil
}

func (w *storedWords) UnmarshalText(text []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	if len(raw)%4 != 0 {
		return fmt.Errorf("a constant's %d bytes are not a whole number of float32 values", len(raw))
	}
	*w = make(storedWords, len(raw)/4)
	copy(floats.Bytes(*w), raw)
	return nil
}

// A storedType is "int32", or is left out for float32.
type storedType Type

const storedInt32 = "int32"

func (storedType) MarshalText() ([]byte, error) { return []byte(storedInt32), nil }

func (t *storedType) UnmarshalText(text []byte) error {
	if string(text) != storedInt32 {
		return fmt.Errorf("unknown type %.40q", text)
	}
	*t = storedType(Int32)
	return nil
}
