package images

import (
	"context"
	"runtime"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// A scanner reads some pictures. For a stream, it decodes a few at a time.
type scanner struct {
	name string
	// labelled says that name is a folder, in which each folder is a class.
	labelled bool
	paths    []string
	options  raw.Options
}

// read keeps the pictures in memory, unless they are to be streamed.
func (s scanner) read(ctx context.Context) (*raw.Examples, error) {
	if s.options.Stream != nil {
		return s.stream(ctx)
	}
	e, err := readPixels(ctx, s.name, s.paths, s.options)
	if err != nil || !s.labelled {
		return e, raw.SuggestStream(err, s.options)
	}
	return e, addLabels(e, s.name, e.Files)
}

// stream hands the scanner's work to Options.Stream.
func (s scanner) stream(ctx context.Context) (*raw.Examples, error) {
	s.options.Log = s.options.Logger().With("folder", s.name)
	run := func(sink raw.Sink) (*raw.Examples, error) { return s.run(ctx, sink) }
	e, err := s.options.Stream(ctx, raw.Scan{Name: s.name, Files: s.paths, Run: run}, s.options)
	return e, raw.WithPath(s.name, err)
}

// run chooses the form of the values as readPixels does.
func (s scanner) run(ctx context.Context, sink raw.Sink) (*raw.Examples, error) {
	o := s.options
	c, err := firstConversion(ctx, s.name, s.paths, o)
	if err != nil {
		return nil, err
	}
	// Predictions cannot start again. For them, floats suit pictures of either depth.
	c.deep = o.Like != nil && !o.Like.Pixels && !o.Training
	decode := func(e *raw.Examples, c conversion) ([]outcome, error) { return s.decode(ctx, e, c, sink) }
	return decodeInSmallestForm(s.name, c, o, decode)
}

// decode gives the sink every picture that can be read, and lists those in e.
func (s scanner) decode(ctx context.Context, e *raw.Examples, c conversion, sink raw.Sink) ([]outcome, error) {
	if c.deep {
		e.Floats = []float64{}
	}
	if err := sink.Start(e); err != nil {
		return nil, err
	}
	const valuesAtOnce = 1 << 20
	atOnce := min(256, max(runtime.GOMAXPROCS(0), valuesAtOnce/graph.Size(c.shape)))
	var all []outcome
	for first := 0; first < len(s.paths); first += atOnce {
		sink.Progress("reading the pictures", float64(first)/float64(len(s.paths)))
		part := &raw.Examples{Name: s.name, Shape: c.shape}
		outcomes, err := decodeAll(ctx, part, s.paths[first:min(first+atOnce, len(s.paths))], c)
		if err == nil && len(e.Files) == 0 {
			err = checkMagnitude(part, s.options)
		}
		if err == nil {
			err = s.give(part, e, sink)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, outcomes...)
		e.Files = append(e.Files, part.Files...)
		e.Scaled = e.Scaled || part.Scaled
	}
	return all, nil
}

// give passes some decoded pictures to the sink. Their classes go into the description.
func (s scanner) give(part, described *raw.Examples, sink raw.Sink) error {
	example := raw.Example{Values: make([]float64, graph.Size(part.Shape))}
	for i, path := range part.Files {
		for j := range example.Values {
			example.Values[j] = part.At(i*len(example.Values) + j)
		}
		example.ID = path
		if s.labelled {
			label := classOf(s.name, path)
			class, known := described.ClassOf(label)
			if known {
				example.Class, example.Number = class, described.Numbers[class]
			} else {
				example.Class, example.Number, _ = described.NewClass(label) // Every label has been checked.
			}
		}
		if err := sink.Add(&example); err != nil {
			return err
		}
	}
	return nil
}
