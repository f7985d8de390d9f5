// Package inference is for a service that uses saved weights. It predicts from raw rows
// and images, which it prepares exactly as the training data was. It answers with the
// names of classes, or in the label's own units.
//
// It links neither MNIST, gRPC nor the command line.
package inference

import (
	"context"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/data/datafile/images"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/datafile/table"
	"github.com/trainer/trainer/internal/data/sources"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/reports/assess"
	"github.com/trainer/trainer/kernels"
)

// A Model is a trained model with the preparation of its data. Many goroutines may use it at once.
type Model struct {
	trained   *engine.Trained
	described *schema.Schema
	preparer  *corpus.Preparer
}

// A Prediction is a model's answer for one example.
type Prediction struct {
	// Class is the likeliest, and Probability is its own. Probabilities has one for each of
	// the model's Classes. All three are unset for a regression.
	Class         string
	Probability   float64
	Probabilities []float64
	// Value is the answer of a regression, in the label's own units.
	Value float64
}

// Load reads a file that --save wrote, a checkpoint, or a folder of them. A nil device is the CPU.
func Load(path string, device kernels.Device) (*Model, error) {
	trained, err := engine.Load(path, device)
	if err != nil {
		return nil, err
	}
	model, err := New(trained)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	return model, nil
}

// New takes a model that is in memory, such as the result of a job.
func New(trained *engine.Trained) (*Model, error) {
	if trained == nil {
		return nil, errors.New("the model is nil")
	}
	described, err := assess.Description(trained)
	if err != nil {
		return nil, err
	}
	return &Model{trained: trained, described: described, preparer: corpus.NewPreparer(described)}, nil
}

// Classes returns the names of the classes, or nil for a regression.
func (m *Model) Classes() []string { return slices.Clone(m.described.ClassNames()) }

// Columns returns the keys that a row needs, in lower case. If the training data had no
// names, they are the numbers of its columns from 1, not counting the label.
func (m *Model) Columns() []string { return table.Keys(m.described) }

// Close frees what predictions left on the device. A GPU needs it before the device is closed.
func (m *Model) Close() error { return m.trained.Close() }

// PredictRow takes the text of each cell, as a CSV file would have it, under the name of its
// column in any letter case. An empty text is a missing value. Every one of Columns must be
// there, so that a misspelled name is not taken for a gap. Other keys are ignored.
func (m *Model) PredictRow(ctx context.Context, row map[string]string) (Prediction, error) {
	predictions, err := m.PredictRows(ctx, []map[string]string{row})
	if err != nil {
		return Prediction{}, err
	}
	return predictions[0], nil
}

// PredictRows is PredictRow for many rows, and is faster than a call for each.
func (m *Model) PredictRows(ctx context.Context, rows []map[string]string) ([]Prediction, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	examples, err := table.FromMaps(rows, m.described)
	if err != nil {
		return nil, err
	}
	return m.predict(ctx, examples)
}

// PredictImage takes an image of any size and colours. It gives what trainer predict does
// for a file of that image, except that only a file can say how a camera was turned.
func (m *Model) PredictImage(ctx context.Context, img image.Image) (Prediction, error) {
	if img == nil {
		return Prediction{}, errors.New("the image is nil")
	}
	examples, err := images.FromImage(img, m.described)
	if err != nil {
		return Prediction{}, err
	}
	predictions, err := m.predict(ctx, examples)
	if err != nil {
		return Prediction{}, err
	}
	return predictions[0], nil
}

func (m *Model) predict(ctx context.Context, examples *raw.Examples) ([]Prediction, error) {
	set, err := m.preparer.Prepare(examples)
	if err != nil {
		return nil, err
	}
	predictions := make([]Prediction, set.Len())
	if m.described.Target != nil {
		err = assess.Estimates(ctx, m.trained, sources.Of(set), func(estimate assess.Estimate) {
			predictions[estimate.Example].Value = estimate.Value
		})
	} else {
		err = assess.Classify(ctx, m.trained, sources.Of(set), func(guess assess.Guess) {
			predictions[guess.Example] = Prediction{
				Class:         m.described.ClassNames()[guess.Class],
				Probability:   guess.Probability,
				Probabilities: slices.Clone(guess.Probabilities),
			}
		})
	}
	if err != nil {
		return nil, err
	}
	return predictions, nil
}
