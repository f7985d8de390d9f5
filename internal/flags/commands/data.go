package commands

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/sources"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/support/samefile"
)

// openParts finds the data that fileFlag, --data-dir or --dataset names, or else MNIST.
func (p Program) openParts(r *flags.Reader, fileFlag *flags.Flag[string]) (datafile.Parts, error) {
	choices := []*flags.Flag[string]{fileFlag, dataDirFlag}
	var dataset string
	var mirrors []string
	if p.MNIST != nil {
		choices = append(choices, datasetFlag)
		dataset = datasetFlag.Get(r)
		mirrors = mirrorsFlag.Get(r)
	}
	given := slices.DeleteFunc(choices, func(f *flags.Flag[string]) bool { return !f.Given(r) })
	if len(given) > 1 {
		r.Fail("give --%s or --%s, not both", given[0].Name, given[1].Name)
	}
	if len(given) == 0 && p.MNIST == nil {
		r.Fail("name the data with --%s or --%s", fileFlag.Name, dataDirFlag.Name)
	}
	if streamFlag.Get(r) && (len(given) == 0 || dataset != "") {
		r.Fail("--stream is for your own files; name them with --%s", fileFlag.Name)
	}
	switch {
	case r.Err != nil:
		return datafile.Parts{}, r.Err
	case dataset == fashionName:
		return fashionMNIST(r.Context.Context, mirrors)
	case dataset == mnistName || len(given) == 0:
		return p.builtInMNIST()
	default:
		return openPath(r, given[0])
	}
}

// HasOwnData reports whether the user named files to train on.
func HasOwnData(r *flags.Reader) bool { return trainFlag.Given(r) || dataDirFlag.Given(r) }

// openPath opens the file or folder that a flag names. Its errors, now and when the
// parts are read, start with the flag's name.
func openPath(r *flags.Reader, f *flags.Flag[string]) (datafile.Parts, error) {
	parts, err := openData(r, f.Get(r))
	if err != nil {
		return parts, fmt.Errorf("--%s %w", f.Name, err)
	}
	return parts.Then(func(examples *datafile.Examples, err error) (*datafile.Examples, error) {
		if err != nil {
			return nil, fmt.Errorf("--%s %w", f.Name, err)
		}
		return examples, nil
	}), nil
}

// readerOptions reads the flags that training, eval and predict share.
func readerOptions(r *flags.Reader) datafile.Options {
	return datafile.Options{
		Label:          labelColumnFlag.Get(r),
		Ignore:         ignoreColumnsFlag.Get(r),
		Encoding:       encodingFlag.Get(r),
		SkipUnreadable: skipUnreadableFlag.Get(r),
		Log:            slog.Default(),
	}
}

// TrainingOptions reads the flags that say how training data is prepared.
func TrainingOptions(r *flags.Reader) corpus.Options {
	options := corpus.Options{
		Options:      readerOptions(r),
		Features:     corpus.Features(featuresFlag.Get(r)),
		ClassWeights: classWeightsFlag.Get(r),
		Streaming:    streaming(r),
	}
	options.Task = raw.Task(taskFlag.Get(r))
	options.Categorical = categoricalFlag.Get(r)
	options.HashBuckets = hashBucketsFlag.Get(r)
	options.ImageSize = imageSizeFlag.Get(r)
	if validationSizeFlag.Given(r) {
		amount := validationSizeFlag.Get(r)
		options.Validation = func(int) corpus.HoldOut { return amount }
	}
	return options
}

// ReadData reads what a job trains on.
func (p Program) ReadData(r *flags.Reader, job *engine.Job, options corpus.Options) (datasets.Data, error) {
	ctx := r.Context.Context
	parts, err := p.openParts(r, trainFlag)
	if err != nil {
		return datasets.Data{}, err
	}
	if testFlag.Given(r) {
		test, err := openPath(r, testFlag)
		if err != nil {
			return datasets.Data{}, err
		}
		parts.Test = test.Scored()
		parts.Arrays = test.Arrays
	}
	options.Saved = savedDescription(ctx, job)
	loaded, err := corpus.Load(ctx, parts, options)
	if err != nil {
		return datasets.Data{}, err
	}

	logData(loaded)
	logScalingAdvice(loaded.Train)
	if options.HashBuckets > 0 && loaded.Train.Schema().Table.Buckets() == 0 {
		slog.Warn("--hash-buckets has no effect, since no column holds categories")
	}
	checkImageSize(r, loaded.Train.Schema().Input)
	outputs := []string{"save", "report", "html"}
	if job.Best.Save != "" {
		outputs = append(outputs, "save-best")
	}
	for _, set := range []*corpus.Set{loaded.Train, loaded.Validation, loaded.Test} {
		if set != nil {
			refuseOverwriting(r, set.Examples().Files, outputs...)
		}
	}
	return sources.DataOf(loaded), r.Err
}

// isImage reports whether an example's shape is [channels, height, width].
func isImage(shape []int) bool { return len(shape) == 3 }

// checkImageSize sees that --image-size suits the shape of an example.
func checkImageSize(r *flags.Reader, shape []int) {
	size := imageSizeFlag.Get(r)
	if !isImage(shape) {
		if size != 0 {
			r.Fail("--image-size is for images, but the data is rows of %d features", shape[0])
		}
		return
	}
	height, width := shape[1], shape[2]
	if size != 0 && (height != size || width != size) {
		r.Fail("--image-size is %d, but the images are %d by %d", size, height, width)
	}
}

// refuseOverwriting finds an output file that is one of the inputs. The outputs are named
// by their flags, some of which are dist.Main's.
func refuseOverwriting(r *flags.Reader, inputs []string, outputFlags ...string) {
	for _, name := range outputFlags {
		path := r.Text(name)
		if samefile.Any(path, inputs...) {
			r.Fail("--%s would overwrite %s, which is an input", name, path)
		}
	}
}

// logData says how the data was understood.
func logData(loaded corpus.Corpus) {
	described := loaded.Train.Schema()
	examples := loaded.Train.Examples()
	facts := []any{"train", loaded.Train.Len()}
	if loaded.Validation != nil {
		facts = append(facts, "validation", loaded.Validation.Len())
	}
	if loaded.Test != nil {
		facts = append(facts, "test", loaded.Test.Len())
	}
	facts = append(facts, "features", describeFeatures(described))
	if described.Target == nil {
		facts = append(facts, "classes", len(described.Classes))
	} else {
		facts = append(facts, "task", raw.Regress)
	}
	if examples.LabelAt > 0 {
		facts = append(facts, "label_column", cmp.Or(examples.Label, fmt.Sprint(examples.LabelAt)))
	}
	slog.Info("read the data", facts...)
}

func describeFeatures(described *schema.Schema) string {
	var sizes []string
	for _, size := range described.Input {
		sizes = append(sizes, strconv.Itoa(size))
	}
	shape := strings.Join(sizes, "x")
	if described.Pixels {
		return shape + " pixels"
	}
	if described.Table.IDsOnly() {
		ids, rows := described.Table.Embedding()
		return fmt.Sprintf("%d columns of ids among %d rows, and %s other inputs", ids, rows, shape)
	}
	if described.Table != nil {
		return fmt.Sprintf("%d columns, as %s inputs", len(described.Table.Used()), shape)
	}
	return shape + " numbers, standardised"
}

// logScalingAdvice speaks up where another --features might suit the data better.
func logScalingAdvice(train *corpus.Set) {
	described := train.Schema()
	examples := train.Examples()
	if described.Pixels && !slices.ContainsFunc(examples.Bytes, func(v uint8) bool { return v > 1 }) {
		slog.Warn("every pixel is 0 or 1, and so nearly black once divided by 255; --features numeric will learn faster")
	}
	floats := examples.Floats
	isArray := isImage(described.Input) && !examples.OnePerFile
	if isArray && floats != nil && slices.Min(floats) >= 0 && slices.Max(floats) <= 1 {
		slog.Info("standardising images whose values are from 0 to 1; " +
			"with --features pixels the model could take picture files")
	}
}
