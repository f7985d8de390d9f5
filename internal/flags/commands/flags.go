package commands

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/formats/schema"
)

// dataGroup is the heading under which help lists the flags for training data.
const dataGroup = "Data"

// DataFlags returns the flags that ReadData reads.
func (p Program) DataFlags() []cli.Flag {
	return slices.Concat(
		[]cli.Flag{trainFlag},
		p.ifBuiltIn(datasetFlag, mirrorsFlag),
		[]cli.Flag{dataDirFlag, testFlag, labelColumnFlag, taskFlag, ignoreColumnsFlag, categoricalFlag, encodingFlag},
		[]cli.Flag{featuresFlag, hashBucketsFlag, validationSizeFlag, classWeightsFlag, imageSizeFlag, skipUnreadableFlag},
		[]cli.Flag{streamFlag, streamCacheFlag})
}

func (p Program) ifBuiltIn(list ...cli.Flag) []cli.Flag {
	if p.MNIST == nil {
		return nil
	}
	return list
}

var trainFlag = &flags.Flag[string]{
	Name:         "train",
	Group:        dataGroup,
	Type:         flags.Text,
	Usage:        "train on a CSV, Parquet, .npz or IDX `FILE`, or on a folder",
	OverriddenBy: []string{"data-dir", "dataset"},
}

var datasetFlag = &flags.Flag[string]{
	Name:         "dataset",
	Group:        dataGroup,
	Type:         flags.OneOf(mnistName, fashionName),
	Usage:        "`NAME`: {choices}; the first is built in and the default, and the second is downloaded once",
	OverriddenBy: []string{"train", "data-dir"},
}

var mirrorsFlag = &flags.Flag[[]string]{
	Name:  "dataset-mirrors",
	Group: dataGroup,
	Type:  flags.ListOf(flags.Text.Where(isWebAddress)),
	Usage: "download it from this comma-separated `LIST` of URLs instead",
}

func isWebAddress(text string) error {
	address, err := url.Parse(text)
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") {
		return fmt.Errorf("takes http and https URLs, not %q", text)
	}
	return nil
}

var dataDirFlag = &flags.Flag[string]{
	Name:         "data-dir",
	Aliases:      []string{"data_dir"},
	Group:        dataGroup,
	Type:         flags.Text,
	Usage:        "read `DIR`, which holds IDX files, or a folder of pictures for each class",
	OverriddenBy: []string{"train", "dataset"},
}

var testFlag = &flags.Flag[string]{
	Name:  "test",
	Group: dataGroup,
	Type:  flags.Text,
	Usage: "score on a CSV, Parquet, .npz or IDX `FILE`, or on a folder",
}

var labelColumnFlag = &flags.Flag[string]{
	Name:  "label-column",
	Group: dataGroup,
	Type:  flags.Text,
	Usage: "a table's `COLUMN` of labels: a name, a number from 1, or last (default: label, else the first)",
}

var taskFlag = &flags.Flag[string]{
	Name:  "task",
	Group: dataGroup,
	Type:  flags.OneOf(string(raw.Classify), string(raw.Regress)),
	Usage: "`NAME`: {choices}; the first predicts a class, the second a number (default: from the labels)",
}

var ignoreColumnsFlag = &flags.Flag[[]string]{
	Name:  "ignore-columns",
	Group: dataGroup,
	Type:  flags.ListOf(flags.Text),
	Usage: "skip this comma-separated `LIST` of columns, by name or number",
}

var categoricalFlag = &flags.Flag[[]string]{
	Name:  "categorical",
	Group: dataGroup,
	Type:  flags.ListOf(flags.Text),
	Usage: "take this `LIST` of columns for categories, even if they hold numbers",
}

var encodingFlag = &flags.Flag[string]{
	Name:  "encoding",
	Group: dataGroup,
	Type:  flags.Text.Where(isEncoding),
	Usage: "the `NAME` of a CSV file's encoding, such as windows-1252, if it is not UTF-8 or UTF-16",
}

func isEncoding(name string) error {
	_, err := raw.Encoding(name)
	return err
}

var featuresFlag = &flags.Flag[string]{
	Name:  "features",
	Group: dataGroup,
	Type:  flags.OneOf(string(corpus.Pixels), string(corpus.Numeric), string(corpus.Binned)),
	Usage: "`KIND`: {choices}; the first are divided by 255, the others standardised, " +
		"and the last also cut into bins (default: from the data)",
}

var hashBucketsFlag = &flags.Flag[int]{
	Name:  "hash-buckets",
	Group: dataGroup,
	Type:  flags.Int(1, schema.MaxBuckets),
	Usage: "hash every category of a table, and every whole number, to one of `N` embedded rows",
}

var validationSizeFlag = &flags.Flag[corpus.HoldOut]{
	Name:    "validation-size",
	Group:   dataGroup,
	Type:    flags.Parsed(parseHoldOut),
	Default: "0",
	Usage:   "hold `N` training examples out, to score on, or a share of each class, such as 0.2",
}

func parseHoldOut(text string) (corpus.HoldOut, error) {
	count, err := strconv.ParseInt(text, 10, 32)
	if err == nil && count >= 0 {
		return corpus.HoldOut{Count: int(count)}, nil
	}
	share, err := strconv.ParseFloat(text, 64)
	if err == nil && share >= 0 && share < 1 {
		return corpus.HoldOut{Share: share}, nil
	}
	return corpus.HoldOut{}, fmt.Errorf("must be a whole number from 0 to %d, or a share below 1, not %q", math.MaxInt32, text)
}

var classWeightsFlag = &flags.Flag[*corpus.ClassWeights]{
	Name:  "class-weights",
	Group: dataGroup,
	Type:  flags.Parsed(parseClassWeights),
	Usage: "how much each class counts in the loss: balanced, or a `LIST` in the sorted order of the classes",
}

func parseClassWeights(text string) (*corpus.ClassWeights, error) {
	if text == "balanced" {
		return &corpus.ClassWeights{Balanced: true}, nil
	}
	weights := &corpus.ClassWeights{}
	for item := range strings.SplitSeq(text, ",") {
		weight, err := strconv.ParseFloat(strings.TrimSpace(item), 64)
		if err != nil || !(weight > 0) || math.IsInf(weight, 0) {
			return nil, fmt.Errorf("must be balanced, or numbers above 0 such as 1,5, not %q", text)
		}
		weights.List = append(weights.List, weight)
	}
	return weights, nil
}

var skipUnreadableFlag = &flags.Flag[bool]{
	Name:  "skip-unreadable",
	Group: dataGroup,
	Type:  flags.Switch,
	Usage: "leave out the pictures that cannot be read",
}

var imageSizeFlag = &flags.Flag[int]{
	Name:    "image-size",
	Aliases: []string{"image_size"},
	Group:   dataGroup,
	Type:    flags.Int(1, math.MaxInt32),
	Usage:   "check that the images are `N` by N; picture files are scaled to that",
}

// weightsFlag names the model for eval, predict and export.
var weightsFlag = &flags.Flag[string]{
	Name:  "weights",
	Type:  flags.Text,
	Usage: "the `FILE` that --save wrote, a checkpoint, or a folder of them",
}
