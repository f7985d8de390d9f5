package commands

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/data/sources"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/reports/assess"
	"github.com/trainer/trainer/internal/reports/page"
	"github.com/trainer/trainer/internal/support/stdio"
)

var jsonFlag = &flags.Flag[bool]{
	Name:  "json",
	Type:  flags.Switch,
	Usage: "print JSON",
}

var htmlFlag = &flags.Flag[string]{
	Name:  "html",
	Type:  flags.Text,
	Usage: "also write a web page to `FILE`, with the worst mistakes",
}

// Eval returns the command that scores a trained model.
func (p Program) Eval() *cli.Command {
	// In training, --test adds to the other data. Here it is another way to name all of it.
	test := testFlag.WithGroup("").AlsoOverriddenBy(dataDirFlag.Name, datasetFlag.Name)
	return &cli.Command{
		Name:  "eval",
		Usage: "score a trained model, in detail",
		UsageText: "trainer eval --weights model.safetensors\n" +
			"trainer eval --weights checkpoints --test test.csv --html result.html",
		Flags: slices.Concat(
			[]cli.Flag{weightsFlag},
			p.ifBuiltIn(datasetFlag.WithGroup("").AlsoOverriddenBy(testFlag.Name), mirrorsFlag.WithGroup("")),
			[]cli.Flag{dataDirFlag.WithGroup("").AlsoOverriddenBy(testFlag.Name), test, labelColumnFlag.WithGroup("")},
			readerFlags(),
			[]cli.Flag{streamCacheFlag.WithGroup(""), jsonFlag, htmlFlag}),
		Action: p.eval,
	}
}

// readerFlags are for the commands that read more files for a trained model.
func readerFlags() []cli.Flag {
	return []cli.Flag{
		ignoreColumnsFlag.WithGroup(""), encodingFlag.WithGroup(""), skipUnreadableFlag.WithGroup(""), streamFlag.WithGroup(""),
	}
}

// A result is an assessment that can be printed.
type result interface {
	WriteJSON(io.Writer) error
	WriteText(io.Writer) error
}

func (p Program) eval(c *cli.Context) error {
	r := &flags.Reader{Context: c}
	asJSON := jsonFlag.Get(r)
	if c.Args().Present() {
		r.Fail("unexpected argument %q; name the data with --test", c.Args().First())
	}
	model, described, err := loadDescribed(r, htmlFlag.Name)
	if err != nil {
		return err
	}
	set, err := p.readTestSet(r, described)
	if err != nil {
		return err
	}
	slog.Info("scoring", "data", set.Examples().Name, "examples", set.Len())
	shown := page.Page{Title: weightsFlag.Get(r) + " on " + set.Examples().Name, Files: set.FileNames()}
	scores, err := assessSet(c.Context, model, set, &shown)
	if err != nil {
		return err
	}
	if htmlFlag.Given(r) {
		if err := shown.Write(htmlFlag.Get(r)); err != nil {
			return err
		}
	}
	if asJSON {
		return scores.WriteJSON(stdio.Out)
	}
	return scores.WriteText(stdio.Out)
}

// assessSet also fills in a page with what it finds.
func assessSet(ctx context.Context, model *engine.Trained, set *corpus.Set, shown *page.Page) (result, error) {
	examples := page.Fact{Name: "examples", Value: strconv.Itoa(set.Len())}
	if set.Schema().Target != nil {
		regression, err := assess.NewRegression(ctx, model, sources.Of(set))
		if err != nil {
			return nil, err
		}
		shown.Regression = regression
		shown.Facts = append(page.RegressionFacts("", regression), examples)
		return regression, nil
	}

	report, err := assess.New(ctx, model, sources.Of(set), set.Schema())
	if err != nil {
		return nil, err
	}
	shown.Report = report
	shown.Facts = []page.Fact{
		{Name: "accuracy", Value: assess.Percent(new(report.Accuracy()))},
		examples,
		{Name: "mistakes", Value: strconv.Itoa(report.Examples - report.Right)},
		{Name: "log loss", Value: fmt.Sprintf("%.4f", report.LogLoss())},
	}
	if area := report.AUC(); area != nil {
		shown.Facts = append(shown.Facts, page.Fact{Name: "AUC", Value: fmt.Sprintf("%.4f", *area)})
	}
	return report, nil
}

// readTestSet reads the data to score, in the way that the model describes.
func (p Program) readTestSet(r *flags.Reader, described *schema.Schema) (*corpus.Set, error) {
	parts, err := p.openParts(r, testFlag)
	if err != nil {
		return nil, err
	}
	options := readerOptions(r)
	options.Stream = streaming(r).InOrder()
	if r.Err != nil {
		return nil, r.Err
	}
	set, err := corpus.Read(r.Context.Context, parts.Scored(), described, options)
	if err != nil {
		if !testFlag.Given(r) && !dataDirFlag.Given(r) {
			err = fmt.Errorf("%w; name the data with --test", err)
		}
		return nil, err
	}
	refuseOverwriting(r, set.Examples().Files, htmlFlag.Name)
	return set, r.Err
}
