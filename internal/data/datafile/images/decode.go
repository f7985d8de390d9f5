package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/support/memory"
)

// An outcome is what decoding one file showed.
type outcome struct {
	path string
	// unreadable says why the file could not be decoded. The other fields are then unset.
	unreadable error
	scaled     bool
	morePages  bool
	depth      depth
}

// decodeAll makes an example in e of each file that can be read, on every core. It goes on
// past unreadable files, and stops at the first file that fails for any other reason.
func decodeAll(ctx context.Context, e *raw.Examples, paths []string, c conversion) ([]outcome, error) {
	if err := allocate(e, len(paths), c.deep); err != nil {
		return nil, raw.WithPath(e.Name, err)
	}
	outcomes := make([]outcome, len(paths))
	errs := make([]error, len(paths))
	var taken atomic.Int64
	var failed atomic.Bool
	var decoders sync.WaitGroup
	for range min(len(paths), runtime.GOMAXPROCS(0)) {
		decoders.Go(func() {
			for !failed.Load() && ctx.Err() == nil {
				i := int(taken.Add(1)) - 1
				if i >= len(paths) {
					return
				}
				result, err := decodeExample(e, i, paths[i], c)
				outcomes[i] = result
				if err != nil {
					errs[i] = raw.WithPath(paths[i], err)
					failed.Store(true)
				}
			}
		})
	}
	decoders.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	keepReadable(e, outcomes)
	return outcomes, nil
}

// allocate gives e the values of that many examples, as floats if they are deep.
func allocate(e *raw.Examples, examples int, deep bool) (err error) {
	channels, height, width := e.Shape[0], e.Shape[1], e.Shape[2]
	valueBytes := 1
	if deep {
		valueBytes = 8
	}
	// The product is a float, so that it cannot overflow.
	count := float64(examples) * float64(channels) * float64(height) * float64(width)
	total := count * float64(valueBytes)
	if err := raw.CheckSize(total, total); err != nil {
		return fmt.Errorf("at %d by %d, %w; give a smaller --image-size", width, height, err)
	}
	if deep {
		e.Floats, err = raw.Grow[float64](nil, int(count), valueBytes)
		e.Floats = e.Floats[:cap(e.Floats)]
		return err
	}
	e.Bytes, err = raw.Grow[uint8](nil, int(count), valueBytes)
	e.Bytes = e.Bytes[:cap(e.Bytes)]
	return err
}

// decodeExample sets the values of example i. Several goroutines call it at once.
func decodeExample(e *raw.Examples, i int, path string, c conversion) (outcome, error) {
	p, err := decodeFile(path)
	// A lack of memory is never skipped, or the data would depend on the machine.
	if errors.Is(err, memory.ErrTooBig) {
		return outcome{}, err
	}
	if err != nil {
		return outcome{path: path, unreadable: raw.WithPath(path, err)}, nil
	}
	values, err := c.apply(p)
	if err != nil {
		return outcome{}, err
	}
	first := i * graph.Size(e.Shape)
	if c.deep {
		copy(e.Floats[first:], values.Floats)
	} else {
		copy(e.Bytes[first:], values.Bytes)
	}
	return outcome{
		path:      path,
		scaled:    c.framedLike == nil && p.Rect.Size() != c.size(),
		morePages: p.MorePages,
		depth:     depthOf(p),
	}, nil
}

// keepReadable closes the gaps that unreadable files left, and sets e.Files and e.Scaled.
func keepReadable(e *raw.Examples, outcomes []outcome) {
	for _, result := range outcomes {
		if result.unreadable == nil {
			e.Files = append(e.Files, result.path)
			e.Scaled = e.Scaled || result.scaled
		}
	}
	if len(e.Files) < len(outcomes) {
		e.Bytes = readableRows(e.Bytes, outcomes)
		e.Floats = readableRows(e.Floats, outcomes)
	}
}

// readableRows takes values that have a row for each outcome, and closes them up in place.
func readableRows[T any](values []T, outcomes []outcome) []T {
	width := len(values) / len(outcomes)
	kept := values[:0]
	for i, result := range outcomes {
		if result.unreadable == nil {
			kept = append(kept, values[i*width:][:width]...)
		}
	}
	return kept
}
