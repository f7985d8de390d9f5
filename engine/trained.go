package engine

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"slices"
	"sync"

	"gorgonia.org/tensor"

	"github.com/trainer/trainer/internal/formats/checkpoint"
	"github.com/trainer/trainer/internal/formats/onnx"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/internal/support/atomicfile"
	"github.com/trainer/trainer/internal/training/sparse"
	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cpu"
)

// A Trained is a model's forward pass with fixed weights. Many goroutines may use
// it at once.
type Trained struct {
	*forwardPass
	weights []float32
	tables  []sparse.Reader
	device  kernels.Device

	slots chan struct{} // It bounds the predictors in use, since each holds the weights.
	mu    sync.Mutex
	idle  []*predictor
}

func newTrained(forward *forwardPass, flat []float32, tables []sparse.Reader, device kernels.Device) *Trained {
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	return &Trained{forwardPass: forward, weights: flat, tables: tables, device: device, slots: slots}
}

// Load reads a file that Save wrote, a checkpoint, or the newest whole checkpoint
// in a folder, which a job may be using. A nil device is the CPU.
// A table stays in the file, and its rows are read as predictions need them.
func Load(path string, device kernels.Device) (t *Trained, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot load %s: %w", path, err)
		}
	}()
	file, err := checkpoint.Read(path, slog.Default())
	if err != nil {
		return nil, err
	}
	model, err := file.Model()
	if err != nil {
		return nil, err
	}
	if _, err := schema.Stored(file.Metadata); err != nil {
		return nil, err
	}
	flat, err := file.Weights(model.Weights)
	if err != nil {
		return nil, err
	}
	tables, err := file.Tables(model.Tables)
	if err != nil {
		return nil, err
	}
	if device == nil {
		device = cpu.Open(0)
	}
	forward, err := newForwardPass(model, file.Metadata[schema.Key], slog.Default())
	if err != nil {
		return nil, err
	}
	return newTrained(forward, flat, tables, device), nil
}

// Metadata returns what Save writes beside the weights. Under "trainer.data", a
// model that the trainer command made has its class names and the scaling that its
// inputs need, as docs/formats.md describes.
func (t *Trained) Metadata() map[string]string { return weights.Metadata(t.model, t.schema) }

// Save writes the weights as safetensors, with a description of the model.
func (t *Trained) Save(path string) error {
	contents := weights.Describe(t.model, t.schema, t.weights)
	for _, table := range t.tables {
		contents.AddWhole(table)
	}
	return contents.Write(path)
}

// ExportONNX writes the model for other runtimes, at opset 17. Its inputs have the names
// that Inputs gives, and its output is called "output". Their first dimension is dynamic,
// unless the Model worked at only one batch size.
func (t *Trained) ExportONNX(path string) error {
	encoded, err := onnx.Encode(t.model, t.weights, t.schema, t.tables...)
	if err != nil {
		return fmt.Errorf("cannot export %s: %w", path, err)
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(encoded)
		return err
	})
}

// Weights returns a copy of each variable, by name, shaped as in a saved file. That
// includes frozen ones and running averages, but not tables, which Rows reads.
func (t *Trained) Weights() map[string]*tensor.Dense {
	all := map[string]*tensor.Dense{}
	for i, values := range t.model.Weights.Split(t.weights) {
		w := weights.Tensor{Weight: t.model.Weights[i], Values: values}
		all[w.Name] = tensor.New(tensor.WithShape(w.FileShape()...), tensor.WithBacking(slices.Clone(w.FileValues())))
	}
	return all
}

// Close frees what predictions left on the device. A GPU needs it before the
// device is closed. The model stays usable.
func (t *Trained) Close() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.idle {
		err = errors.Join(err, p.program.Close())
	}
	t.idle = nil
	return err
}
