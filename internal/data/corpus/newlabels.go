package corpus

import (
	"context"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// readWithNewLabels reads the training data for a model that has the saved one's inputs, and
// a new last layer. The task is the saved one, unless the user names the other.
func (saved *Saved) readWithNewLabels(ctx context.Context, part raw.Part, o Options) (splits, error) {
	// Pixels mean the same at any size, and some models' weights do not depend on the size.
	if saved.Schema.Pixels && o.ImageSize > 0 {
		return readAndDescribe(ctx, part, o)
	}
	inputs := *saved
	inputs.Schema = new(*saved.Schema)
	switch o.Task {
	case raw.Classify:
		inputs.Schema.Target = nil
	case raw.Regress:
		inputs.Schema.Target = &schema.Target{Scale: 1}
	}
	data, err := inputs.readToMatch(ctx, part, o)
	if err == nil && data.task == raw.Regress {
		data.schema.Target, err = fitTarget(data.train)
	}
	return data, err
}
