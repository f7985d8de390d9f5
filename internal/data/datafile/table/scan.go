package table

import (
	"errors"
	"log/slog"
	"slices"

	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// A table that does not fit in memory is read twice. The first pass keeps a random sample of
// the rows (sample.go), from which a Reader settles the columns as it would for a whole
// table. The second pass converts every row accordingly (convert.go).

// A Walk passes every row of a table's data to use, in order, with the share of the table that
// has been read. A row is valid only during the call. It returns the table's Source, whose
// Sample has the first of those rows. It may be called more than once.
type Walk func(log *slog.Logger, use func(row Row, done float64) error) (Source, error)

// maxFreshStarts is how often the second pass may start again.
const maxFreshStarts = 8

// progressEvery is the number of rows between reports of progress.
const progressEvery = 256

// Scan gives a table's examples to a sink, and returns their description.
//
// A row outside the sample may contradict it, as the first word in a column of codes does.
// That row then joins the sample, and the columns are settled again. Either that fails, as it
// would for the whole table, or the second pass starts again.
func Scan(walk Walk, o raw.Options, sink raw.Sink) (*raw.Examples, error) {
	var drawn sample
	source, err := walk(o.Logger(), func(row Row, done float64) error {
		if drawn.seen%progressEvery == 0 {
			sink.Progress("sampling the rows", done)
		}
		drawn.offer(row)
		return nil
	})
	if err != nil {
		return nil, err
	}
	chosen, err := chooseColumns(source.Names, source.Sample, o)
	if err != nil {
		return nil, err
	}
	source.Sample = nil
	source.sampledFrom = drawn.seen

	settling := o
	for start := 0; ; start++ {
		c, err := newConverter(source, drawn.rows(), chosen, settling)
		if err != nil {
			return nil, err
		}
		c.options = o
		err = c.run(walk, sink)
		if err == nil {
			return c.Examples, nil
		}
		// A trained model has settled the columns for good.
		mayResettle := c.refused != nil && (o.Like == nil || errors.Is(err, raw.ErrNotBytes))
		if !mayResettle || start == maxFreshStarts || !drawn.include(*c.refused) {
			return nil, err
		}
		settling.Log = nil // It has all been said once.
	}
}

// run is the second pass.
func (c *converter) run(walk Walk, sink raw.Sink) error {
	if err := sink.Start(c.Examples); err != nil {
		return err
	}
	// The first pass has logged what there is to say about the files.
	_, err := walk(slog.New(slog.DiscardHandler), func(row Row, done float64) error {
		if c.rows%progressEvery == 0 {
			sink.Progress("reading the rows", done)
		}
		isExample, err := c.convert(row)
		isRowsFault := err != nil
		if isExample {
			err = sink.Add(&c.example)
			isRowsFault = errors.Is(err, raw.ErrNotBytes)
		}
		if isRowsFault {
			c.refused = &Row{Line: row.Line, Cells: slices.Clone(row.Cells)}
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.finish()
}
