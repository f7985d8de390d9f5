// Package files reads the data that the trainer command reads, and prepares it in the same
// way: CSV, Parquet, NumPy and IDX files, and folders of pictures. The preparation is saved
// with the weights, so package engine/inference can predict from raw rows and images.
//
// A model's x has the prepared features. Its y is one-hot for classes. For a regression it
// is [batch, 1], and standardised. A table's columns with many categories are not in x,
// but are a second input: see [EmbeddingRows].
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/sources"
	"github.com/trainer/trainer/internal/formats/schema"
)

// Options are the command's data flags, which docs/data.md and docs/tables.md describe.
// Errors call them by the flags' names. The zero value goes by the data.
type Options struct {
	// Test is the path of test data. It replaces any that came with the training data.
	Test string
	// LabelColumn is a name, a number from 1, or "last".
	LabelColumn string
	// Task is "classify" or "regress".
	Task string
	// IgnoreColumns and Categorical list columns, by name or by number from 1.
	IgnoreColumns, Categorical []string
	Encoding                   string
	// Features is "pixels", "numeric" or "binned".
	Features string
	// IDs prepares a table as --model fm does. Whole numbers are categories, every category
	// has an id, and a table of user, item and rating is recognised.
	IDs bool
	// HashBuckets, if set, hashes every category to one of that many ids. It implies IDs.
	HashBuckets int
	// ValidationShare, from 0 to below 1, is held out of each class.
	ValidationShare float64
	// BalanceClasses weighs the classes so that all count equally. ClassWeights gives a
	// weight to each instead, in their sorted order.
	BalanceClasses bool
	ClassWeights   []float64
	ImageSize      int
	SkipUnreadable bool
	// Stream keeps the examples on disk, for data that does not fit in memory. A table's path
	// may then be a folder or a pattern. The sources are each a datasets.BatchSource.
	Stream bool
	// StreamCache is the folder for the binary copy that a stream reads. It defaults to one
	// in os.UserCacheDir.
	StreamCache string

	// Like, if set, is the Metadata of an engine.Trained. The data is then prepared as
	// that model's was, which a job that starts from its weights needs.
	Like map[string]string
	// NewLabels takes only the features' preparation from Like, and the classes or the
	// labels' scale from the data. It is for a job whose InitSkip names the last layer.
	NewLabels bool
	// Logger is told what each column was taken for. It defaults to slog.Default.
	Logger *slog.Logger
}

// Read reads the training data in a file or a folder.
func Read(ctx context.Context, path string, o Options) (datasets.Data, error) {
	options, err := o.forCorpus()
	if err != nil {
		return datasets.Data{}, err
	}
	parts, err := o.open(path)
	if err != nil {
		return datasets.Data{}, err
	}
	if o.Test != "" {
		test, err := o.open(o.Test)
		if err != nil {
			return datasets.Data{}, err
		}
		parts.Test = test.Scored()
		parts.Arrays = test.Arrays
	}
	loaded, err := corpus.Load(ctx, parts, options)
	return sources.DataOf(loaded), err
}

// ReadTest reads labelled examples on which to Evaluate the model that o.Like describes. Of
// the other options it uses LabelColumn, IgnoreColumns, Encoding, SkipUnreadable, Stream,
// StreamCache and Logger.
func ReadTest(ctx context.Context, path string, o Options) (datasets.Source, error) {
	if o.Like == nil {
		return nil, fmt.Errorf("cannot read %s: Options.Like must be the model's Metadata", path)
	}
	described, err := schema.Read(o.Like)
	if err != nil {
		return nil, fmt.Errorf("cannot read data for the model: %w", err)
	}
	parts, err := o.open(path)
	if err != nil {
		return nil, err
	}
	options := o.forReaders()
	options.Stream = o.streaming().InOrder()
	set, err := corpus.Read(ctx, parts.Scored(), described, options)
	return sources.Of(set), err
}

func (o Options) open(path string) (datafile.Parts, error) {
	if o.Stream {
		return datafile.OpenStream(path)
	}
	if o.StreamCache != "" {
		return datafile.Parts{}, errors.New("give StreamCache only with Stream")
	}
	return datafile.Open(path)
}

func (o Options) streaming() *corpus.Streaming {
	if !o.Stream {
		return nil
	}
	return &corpus.Streaming{Cache: o.StreamCache}
}

func (o Options) forReaders() raw.Options {
	return raw.Options{
		Label:          o.LabelColumn,
		Ignore:         o.IgnoreColumns,
		Encoding:       o.Encoding,
		SkipUnreadable: o.SkipUnreadable,
		Log:            cmp.Or(o.Logger, slog.Default()),
	}
}

func (o Options) check() error {
	switch {
	case !slices.Contains([]raw.Task{"", raw.Classify, raw.Regress}, raw.Task(o.Task)):
		return fmt.Errorf("the task must be classify or regress, not %q", o.Task)
	case !slices.Contains([]corpus.Features{"", corpus.Pixels, corpus.Numeric, corpus.Binned}, corpus.Features(o.Features)):
		return fmt.Errorf("the features must be pixels, numeric or binned, not %q", o.Features)
	case !(o.ValidationShare >= 0 && o.ValidationShare < 1):
		return fmt.Errorf("the validation share must be from 0 to below 1, not %g", o.ValidationShare)
	case o.BalanceClasses && o.ClassWeights != nil:
		return errors.New("give BalanceClasses or ClassWeights, not both")
	case o.HashBuckets < 0 || o.HashBuckets > schema.MaxBuckets:
		return fmt.Errorf("the number of hash buckets must be from 0 to %d, not %d", schema.MaxBuckets, o.HashBuckets)
	case o.ImageSize < 0:
		return fmt.Errorf("the image size cannot be negative, as %d is", o.ImageSize)
	}
	return nil
}

func (o Options) forCorpus() (corpus.Options, error) {
	if err := o.check(); err != nil {
		return corpus.Options{}, err
	}
	options := corpus.Options{
		Options:    o.forReaders(),
		Features:   corpus.Features(o.Features),
		Validation: func(int) corpus.HoldOut { return corpus.HoldOut{Share: o.ValidationShare} },
		Streaming:  o.streaming(),
	}
	options.Task = raw.Task(o.Task)
	options.Categorical = o.Categorical
	options.IDs = o.IDs
	options.HashBuckets = o.HashBuckets
	options.ImageSize = o.ImageSize
	if o.BalanceClasses || o.ClassWeights != nil {
		options.ClassWeights = &corpus.ClassWeights{Balanced: o.BalanceClasses, List: o.ClassWeights}
	}
	described, err := schema.Stored(o.Like)
	if err != nil {
		return corpus.Options{}, fmt.Errorf("cannot read data for the model: %w", err)
	}
	if described != nil {
		options.Saved = &corpus.Saved{Schema: described, Path: "the model", NewLabels: o.NewLabels}
	}
	return options, nil
}

// Classes returns the name of each of a model's outputs. It is nil for a regression, and
// for a source that did not come from files.
func Classes(source datasets.Source) []string {
	if described := schema.Of(source); described != nil {
		return slices.Clone(described.ClassNames())
	}
	return nil
}

// CategoriesInput names the int32 input that has an id for each embedded column.
const CategoriesInput = schema.CategoriesInput

// EmbeddingRows returns how many ids a table's embedded columns have together. If it is
// zero, there is no CategoriesInput. Otherwise a model looks the ids up like this:
//
//	embedded := net.Embedding(rows, 8)(net.Input(files.CategoriesInput))
//	x = net.Concat(1, x, net.Flatten(embedded))
//
// With Options.IDs or HashBuckets, a table that has nothing but categories has no other input.
// Its x is then the ids.
func EmbeddingRows(source datasets.Source) int {
	described := schema.Of(source)
	if described == nil {
		return 0
	}
	_, rows := described.Table.Embedding()
	return rows
}
