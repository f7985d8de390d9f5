package commands

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/sources"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/reports/assess"
	"github.com/trainer/trainer/internal/support/plain"
	"github.com/trainer/trainer/internal/support/stdio"
)

var skippedColumnFlag = labelColumnFlag.WithGroup("").WithUsage("skip this `COLUMN` of a table, by name or number from 1")

var idColumnFlag = &flags.Flag[string]{
	Name:  "id-column",
	Type:  flags.Text,
	Usage: "copy this `COLUMN` of a table to the output, by name or number from 1",
}

var probabilitiesFlag = &flags.Flag[bool]{
	Name:  "probabilities",
	Type:  flags.Switch,
	Usage: "add a column with each class's probability",
}

// Predict returns the command that prints a trained model's answer for each example.
func Predict() *cli.Command {
	return &cli.Command{
		Name:  "predict",
		Usage: "predict for pictures, tables or arrays, and print CSV",
		UsageText: "trainer predict --weights model.safetensors digit.png photos/\n" +
			"trainer predict --weights model.safetensors --id-column id rows.csv > predictions.csv",
		Flags:  slices.Concat([]cli.Flag{weightsFlag, skippedColumnFlag, idColumnFlag, probabilitiesFlag}, readerFlags()),
		Action: predict,
	}
}

func predict(c *cli.Context) error {
	r := &flags.Reader{Context: c}
	paths := c.Args().Slice()
	if len(paths) == 0 {
		r.Fail("predict needs files to predict for")
	}
	for _, path := range paths {
		if strings.HasPrefix(path, "--") {
			r.Fail("put %q before the files", path)
		}
	}
	p := predictor{options: readerOptions(r), allProbabilities: probabilitiesFlag.Get(r), streamed: streamFlag.Get(r)}
	// Without --stream the table is kept in memory, so that nothing is printed unless every file could be read.
	var table bytes.Buffer
	p.out = csv.NewWriter(&table)
	if p.streamed {
		p.out = csv.NewWriter(stdio.Out)
	}
	p.options.Unlabelled = true
	p.options.ID = idColumnFlag.Get(r)
	var err error
	p.model, p.described, err = loadDescribed(r)
	if err != nil {
		return err
	}
	if p.allProbabilities && p.described.Target != nil {
		return flags.Usage("--probabilities needs a model with classes, but this one predicts a number")
	}

	p.writeHeader()
	for _, path := range paths {
		if err := p.predictFile(r, path); err != nil {
			return err
		}
	}
	p.out.Flush()
	_, err = table.WriteTo(stdio.Out)
	return cmp.Or(p.out.Error(), err)
}

// A predictor writes a row for each example that it is given.
type predictor struct {
	model            *engine.Trained
	described        *schema.Schema
	options          datafile.Options
	allProbabilities bool
	streamed         bool
	out              *csv.Writer
}

func (p predictor) writeHeader() {
	names := []string{"file", "row"}
	if p.options.ID != "" {
		names = append(names, plain.Cell(p.options.ID))
	}
	if p.described.Target != nil {
		p.writeRow(append(names, "prediction"))
		return
	}
	names = append(names, "class", "probability")
	if p.allProbabilities {
		for _, class := range p.described.ClassNames() {
			names = append(names, "probability_"+plain.Text(class))
		}
	}
	p.writeRow(names)
}

// predictFile takes a file of examples, one picture, or a folder of pictures.
func (p predictor) predictFile(r *flags.Reader, path string) error {
	ctx := r.Context.Context
	parts, err := openData(r, path)
	if err != nil {
		return err
	}
	if p.streamed {
		return corpus.ReadInPieces(ctx, parts.Scored(), p.described, p.options, func(set *corpus.Set, before int) error {
			err := p.predictSet(ctx, path, set, before)
			p.out.Flush()
			return cmp.Or(err, p.out.Error())
		})
	}
	set, err := corpus.Read(ctx, parts.Scored(), p.described, p.options)
	if err != nil {
		return err
	}
	return raw.WithPath(path, p.predictSet(ctx, path, set, 0))
}

// predictSet takes examples that have so many before them in their file.
func (p predictor) predictSet(ctx context.Context, path string, set *corpus.Set, before int) error {
	if p.options.ID != "" && set.Examples().IDs == nil {
		return errors.New("--id-column needs a table")
	}
	if p.described.Target != nil {
		return assess.Estimates(ctx, p.model, sources.Of(set), func(estimate assess.Estimate) {
			p.writeRow(append(identify(path, set, before, estimate.Example), formatEstimate(estimate.Value)))
		})
	}
	return assess.Classify(ctx, p.model, sources.Of(set), func(guess assess.Guess) {
		p.writeRow(append(identify(path, set, before, guess.Example), p.guessCells(guess)...))
	})
}

// identify returns the cells that say which example a row is about.
func identify(path string, set *corpus.Set, before, example int) []string {
	if pictures := set.FileNames(); pictures != nil {
		return []string{plain.Cell(pictures[example]), "1"}
	}
	cells := []string{plain.Cell(path), strconv.Itoa(before + example + 1)}
	if ids := set.Examples().IDs; ids != nil {
		cells = append(cells, plain.Cell(ids[example]))
	}
	return cells
}

func (p predictor) guessCells(guess assess.Guess) []string {
	cells := []string{plain.Cell(p.described.ClassNames()[guess.Class]), formatProbability(guess.Probability)}
	if p.allProbabilities {
		for _, probability := range guess.Probabilities {
			cells = append(cells, formatProbability(probability))
		}
	}
	return cells
}

func formatProbability(probability float64) string {
	return strconv.FormatFloat(probability, 'f', 6, 64)
}

// formatEstimate keeps more digits than the model's float32 output has.
func formatEstimate(value float64) string { return strconv.FormatFloat(value, 'g', 10, 64) }

func (p predictor) writeRow(cells []string) {
	_ = p.out.Write(cells) // the writer keeps its first error
}
