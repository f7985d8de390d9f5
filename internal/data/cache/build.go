package cache

import (
	"context"
	"errors"
	"os"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/support/atomicfile"
)

// A builder is the sink that makes a copy.
type builder struct {
	*cache
	*progress
	scratch *scratchFile
	layout  raw.Layout
	sorter  *sorter
	tally   *tally
}

// build writes the copy. If the process is killed, it leaves nothing that could be taken for one.
func (c *cache) build(ctx context.Context, path string, scratch *scratchFile) error {
	b := &builder{cache: c, progress: newProgress(c.options.Logger()), scratch: scratch}
	defer b.closeBar()
	described, err := c.scan.Run(b)
	if err != nil {
		return err
	}
	if stampOf(c.scan.Files) != c.stamp {
		return errors.New("it changed while it was being read; try again when it is complete")
	}
	b.tally.describe(described)
	described.Whole.Records = raw.Records{Layout: b.layout, Len: b.sorter.count}
	described.Whole.Shuffled = c.shuffled
	summary := newTrailer(c.stamp, described, c.scan.Files)

	err = atomicfile.WriteFile(path, func(w *os.File) error {
		keepPrivate(w, c.scan.Files)
		report := func(done float64) { b.Progress("writing the cache", done) }
		if err := b.sorter.writeTo(ctx, w, report); err != nil {
			return err
		}
		return summary.writeTo(w)
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return c.cannotWrite(err)
	}
	return nil
}

// keepPrivate takes from a copy each of the others' permissions that any of the data's files lacks.
func keepPrivate(copied *os.File, files []string) {
	const owners = 0o700
	info, err := copied.Stat()
	if err != nil {
		return
	}
	mode := info.Mode().Perm()
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			mode &= info.Mode().Perm() | owners
		}
	}
	_ = copied.Chmod(mode) // Some file systems have no permissions.
}

func (b *builder) Start(described *raw.Examples) error {
	b.layout = raw.Layout{Values: graph.Size(described.Shape), Narrow: described.Floats == nil}
	b.sorter = newSorter(b.scratch, b.layout.Size(), runBytes, b.shuffled)
	// A model that has been trained has its own list of words.
	b.tally = newTally(described, b.options.Like == nil)
	return nil
}

func (b *builder) Add(e *raw.Example) error {
	record, err := b.sorter.next()
	if err != nil {
		return b.cannotWrite(err)
	}
	b.tally.add(e, b.sorter.count)
	return b.layout.Write(record, e)
}
