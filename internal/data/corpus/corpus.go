// Package corpus makes examples ready for a model: it decides whether their labels are
// classes or numbers, holds some out, and scales their features.
package corpus

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// Features says how values become inputs. The empty one goes by the values.
type Features string

const (
	Pixels  Features = "pixels"
	Numeric Features = "numeric"
	// Binned is Numeric for a table whose numbers are also cut into bins.
	Binned Features = "binned"
	// PixelsOrBinned is Pixels for what are clearly images, and Binned for rows.
	PixelsOrBinned Features = "pixels or binned"
)

// Options say how training data is read and prepared.
type Options struct {
	raw.Options
	Features Features
	// Validation says how much to hold out of so many examples. It may be nil.
	Validation func(examples int) HoldOut
	// ClassWeights, if set, makes some classes count for more in the loss.
	ClassWeights *ClassWeights
	// Saved, if set, describes the data of the weights that the job starts from.
	Saved *Saved
	// Streaming, if set, keeps the examples on disk. The parts must come from datafile.OpenStream.
	Streaming *Streaming
}

// A Corpus is a job's data. Validation and Test may be nil.
type Corpus struct{ Train, Validation, Test *Set }

// Load reads the parts, and prepares them for training.
func Load(ctx context.Context, parts raw.Parts, o Options) (Corpus, error) {
	if parts.Train == nil {
		return Corpus{}, errors.New("there is test data, but no training data")
	}
	o.Log = o.Logger()
	o.Stream = o.Streaming.shuffled()
	o.CodesAreCategories = o.Features == Binned || o.Features == PixelsOrBinned
	if parts.Test != nil && parts.Arrays {
		parts.Test = readInBackground(ctx, parts.Test)
	}
	read := readAndDescribe
	switch {
	case o.Saved != nil && o.Saved.NewLabels:
		read = o.Saved.readWithNewLabels
	case o.Saved != nil:
		read = o.Saved.readToMatch
	}
	data, err := read(ctx, parts.Train, o)
	if err != nil {
		return Corpus{}, err
	}
	if parts.Test != nil {
		o.Stream = o.Streaming.InOrder()
		if err := data.readTest(ctx, parts.Test, o.Options); err != nil {
			return Corpus{}, err
		}
	}
	if data.task == raw.Classify {
		if err := data.listClasses(o); err != nil {
			return Corpus{}, err
		}
	}
	c, err := data.corpus(o)
	if err != nil {
		return Corpus{}, err
	}
	return c, c.weighClasses(o)
}

// readInBackground starts to read a part that needs no options. The part that it
// returns waits for the result.
func readInBackground(ctx context.Context, part raw.Part) raw.Part {
	read := sync.OnceValues(func() (*raw.Examples, error) {
		return part(ctx, raw.Options{})
	})
	go func() { _, _ = read() }()
	return func(context.Context, raw.Options) (*raw.Examples, error) {
		return read()
	}
}

// splits are a job's examples while they are being prepared. validation and test may be nil.
type splits struct {
	train, validation, test *raw.Examples
	task                    raw.Task
	schema                  *schema.Schema
}

// readAndDescribe reads the training data, and makes a schema from what it holds.
func readAndDescribe(ctx context.Context, part raw.Part, o Options) (splits, error) {
	data, err := readTraining(ctx, part, o)
	if err != nil {
		return splits{}, err
	}
	data.schema, err = describe(data.train, data.task, o)
	if err == nil && data.task == raw.Regress {
		data.schema.Target, err = fitTarget(data.train)
	}
	return data, err
}

// readTraining reads the training data, and holds the validation examples out of it.
func readTraining(ctx context.Context, part raw.Part, o Options) (data splits, err error) {
	data.train, err = part(ctx, o.Options)
	if err != nil {
		return splits{}, err
	}
	if data.train.Table == nil && len(o.Ignore)+len(o.Categorical) > 0 {
		return splits{}, fmt.Errorf("--ignore-columns and --categorical are for tables, and %s is not one", data.train.Name)
	}
	if data.train.Table == nil && o.HashBuckets > 0 {
		return splits{}, fmt.Errorf("--hash-buckets is for tables, and %s is not one", data.train.Name)
	}
	data.task, err = chooseTask(data.train, o)
	if err != nil || o.Validation == nil {
		return data, err
	}
	data.validation, err = holdOut(data.train, o.Validation(data.train.Total()), data.task)
	return data, err
}

func (data *splits) readTest(ctx context.Context, part raw.Part, o raw.Options) (err error) {
	// The list of classes is not final yet, but it tells a reader which names are labels.
	o.Like = new(*data.schema)
	if data.task == raw.Classify {
		o.Like.Classes = data.train.Classes
	}
	data.test, err = part(ctx, o)
	if err != nil {
		return err
	}
	return checkShape(data.test, data.schema, data.train.Name+" has")
}

func (data *splits) listClasses(o Options) error {
	if err := findClasses(data.schema, data.train, data.test, o.Log); err != nil {
		return err
	}
	if o.Saved == nil || o.Saved.NewLabels {
		return nil
	}
	return o.Saved.matchClasses(data.schema, data.train.Name)
}

// corpus makes a set of each split. The training pixels became bytes when the schema was made.
func (data *splits) corpus(o Options) (c Corpus, err error) {
	p := NewPreparer(data.schema)
	c.Train, err = p.newSet(data.train)
	if err != nil {
		return Corpus{}, err
	}
	if wild := c.Train.tameLabels(); wild != nil {
		o.Log.Warn("some labels are far from all the others, so training takes them for the nearest ordinary label; "+
			"scores use the labels as they are", "count", len(wild), "first", wild[0])
	}
	if o.Saved != nil {
		c.Train.logGaps(o.Log)
	}
	if data.validation != nil {
		c.Validation, err = p.convert(data.validation)
		if err != nil {
			return Corpus{}, err
		}
	}
	if data.test != nil {
		c.Test, err = p.convert(data.test)
		if err != nil {
			return Corpus{}, err
		}
		c.Test.logGaps(o.Log)
	}
	return c, nil
}

// Read reads more examples for a model that has been trained.
func Read(ctx context.Context, part raw.Part, s *schema.Schema, o raw.Options) (*Set, error) {
	o.Like = s
	e, err := part(ctx, o)
	if err != nil {
		return nil, err
	}
	set, err := NewPreparer(s).Prepare(e)
	if err != nil {
		return nil, err
	}
	set.logGaps(o.Logger())
	return set, nil
}
