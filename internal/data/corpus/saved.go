package corpus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/datafile/table"
	"github.com/trainer/trainer/internal/formats/schema"
)

// Saved describes the data that a job's starting weights were trained on. The job's
// own data is read to match, so that each input and output keeps its meaning.
type Saved struct {
	Schema *schema.Schema
	// Path is where the weights are, for messages.
	Path string
	// Resumed says that they are a checkpoint of this run, whose classes cannot change.
	Resumed bool
	// NewLabels says that the model's last layer starts afresh, so only its inputs are matched.
	NewLabels bool
}

// mismatch adds the weights, and any remedy, to a way in which the data does not match them.
func (saved *Saved) mismatch(err error) error {
	if saved.Resumed {
		return fmt.Errorf("cannot resume from %s: the data differs: %w; to start a new run from its weights, "+
			"give --init %[1]s and another --checkpoint-dir", saved.Path, err)
	}
	return fmt.Errorf("cannot start from %s: %w", saved.Path, err)
}

// readToMatch reads the training data with the saved columns, size of pictures and scaling.
func (saved *Saved) readToMatch(ctx context.Context, part raw.Part, o Options) (splits, error) {
	if o.Task != "" && o.Task != taskOf(saved.Schema) {
		return splits{}, saved.mismatch(fmt.Errorf("the model was trained with --task %s", taskOf(saved.Schema)))
	}
	if err := saved.checkColumns(o); err != nil {
		return splits{}, saved.mismatch(err)
	}
	matching := o
	matching.Like = saved.Schema
	matching.Training = true
	data, err := readTraining(ctx, part, matching)
	if err != nil {
		// A file that can be read by itself is sound, and only fails to match the weights.
		o.Log = slog.New(slog.DiscardHandler)
		if _, errAlone := readTraining(ctx, part, o); errAlone == nil {
			return splits{}, saved.mismatch(err)
		}
		return splits{}, err
	}
	if err := checkShape(data.train, saved.Schema, "the model takes"); err != nil {
		return splits{}, saved.mismatch(err)
	}
	data.schema, err = saved.describe(data.train, data.task, o)
	return data, err
}

// checkColumns refuses flags that ask for other columns than the saved model takes.
func (saved *Saved) checkColumns(o Options) error {
	buckets := saved.Schema.Table.Buckets()
	switch {
	case o.HashBuckets > 0 && buckets == 0:
		return errors.New("the model was trained without --hash-buckets")
	case o.HashBuckets > 0 && buckets != o.HashBuckets:
		return fmt.Errorf("the model was trained with --hash-buckets %d", buckets)
	}
	taken := table.NamesOf(saved.Schema)
	for _, name := range o.Ignore {
		if slices.Contains(taken, cell.Fold(name)) {
			return fmt.Errorf("the model takes the column %q, which --ignore-columns names", name)
		}
	}
	for _, name := range o.Categorical {
		at := slices.Index(taken, cell.Fold(name))
		if at >= 0 && (saved.Schema.Table == nil || saved.Schema.Table.Used()[at].Kind != schema.Category) {
			return fmt.Errorf("the model takes numbers in the column %q, which --categorical names", name)
		}
	}
	return nil
}

// describe returns the saved schema without its classes, brought up to date for the
// training data. If the values are pixels, it also turns them into bytes.
func (saved *Saved) describe(train *raw.Examples, task raw.Task, o Options) (*schema.Schema, error) {
	// The user's choice of features overrules the saved scaling.
	chosen := o.Features != "" && o.Features != PixelsOrBinned
	if chosen && (o.Features == Pixels) != saved.Schema.Pixels {
		s, err := describe(train, task, o)
		if err == nil {
			s.Target = saved.Schema.Target
		}
		return s, err
	}
	if o.Features == Binned && saved.Schema.Table == nil {
		return nil, saved.mismatch(errors.New("the model was trained without --features binned"))
	}
	s := new(*saved.Schema)
	s.Classes = nil
	s.Names = nil
	labelRenamed := train.Label != "" && train.Label != s.Label
	labelMoved := train.Label == "" && o.Label != "" // by --label-column, in a table with no header
	bothAreTables := s.LabelAt > 0 && train.LabelAt > 0
	if bothAreTables && (labelRenamed || labelMoved) {
		s.Label = train.Label
		s.LabelAt = train.LabelAt
	}
	if !saved.Resumed && s.Target != nil && s.Target.Range != nil {
		s.Target = widened(*s.Target, train)
	}
	if !s.Pixels {
		return s, nil
	}
	if err := convertTrainingPixels(train, s); err != nil {
		return nil, err
	}
	// Training pictures are not put into the saved frame, since that would erase a
	// figure's size and place. So the frame is found again.
	s.Frame = findFrame(train, s)
	return s, nil
}

// widened returns a target whose range also covers the ratings of new training data.
func widened(target schema.Target, train *raw.Examples) *schema.Target {
	fitted, err := fitTarget(train)
	if err == nil && fitted.Range != nil {
		target.Range = &schema.Range{Low: min(target.Range.Low, fitted.Range.Low), High: max(target.Range.High, fitted.Range.High)}
	}
	return &target
}

// matchClasses gives each of the classes in s the output that it has in the saved
// model. A class that the model lacks takes the output of one that the data lacks.
func (saved *Saved) matchClasses(s *schema.Schema, dataName string) error {
	outputs := outputsByKey(saved.Schema)
	classes := slices.Clone(saved.Schema.Classes)
	names := slices.Clone(saved.Schema.ClassNames())
	taken := make([]bool, len(classes))
	var unknown []int
	for i, label := range s.Classes {
		output, known := outputs[classKey(label)]
		if !known {
			unknown = append(unknown, i)
			continue
		}
		taken[output] = true
		names[output] = s.ClassNames()[i]
	}
	for _, i := range unknown {
		output := slices.Index(taken, false)
		if output < 0 || saved.Resumed {
			err := fmt.Errorf("%s has the class %q, which is not among the model's %d, such as %q",
				dataName, s.Classes[i], len(classes), firstClasses(saved.Schema))
			if !saved.Resumed {
				err = fmt.Errorf("%w; for other classes, name the last layer in --init-skip", err)
			}
			return saved.mismatch(err)
		}
		taken[output] = true
		classes[output] = s.Classes[i]
		names[output] = s.ClassNames()[i]
	}
	s.Classes = classes
	s.Names = names
	if slices.Equal(names, classes) {
		s.Names = nil
	}
	return nil
}
