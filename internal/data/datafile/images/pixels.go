package images

import (
	"context"
	"errors"

	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// readPixels returns an unlabelled example for each file, apart from any that are skipped
// as unreadable. name is what messages call them all.
func readPixels(ctx context.Context, name string, paths []string, o raw.Options) (*raw.Examples, error) {
	c, err := firstConversion(ctx, name, paths, o)
	if err != nil {
		return nil, raw.WithPath(name, err)
	}
	decode := func(e *raw.Examples, c conversion) ([]outcome, error) { return decodeAll(ctx, e, paths, c) }
	e, err := decodeInSmallestForm(name, c, o, decode)
	if err != nil {
		return nil, err
	}
	return e, raw.WithPath(name, checkMagnitude(e, o))
}

// A decodeFunc reads every file with one conversion.
type decodeFunc func(e *raw.Examples, c conversion) ([]outcome, error)

// decodeInSmallestForm starts with the form of values that c has, and starts again if that is too small.
func decodeInSmallestForm(name string, c conversion, o raw.Options, decode decodeFunc) (*raw.Examples, error) {
	for {
		e := &raw.Examples{Name: name, Shape: c.shape, OnePerFile: true}
		outcomes, err := decode(e, c)
		switch {
		case errors.Is(err, errColored):
			c = c.inColor()
		case err != nil:
			return nil, err
		case !c.deep && needs16Bits(outcomes, o):
			c.deep = true
		default:
			return e, report(e, outcomes, c, o)
		}
	}
}

// firstConversion returns the conversion to try first.
func firstConversion(ctx context.Context, name string, paths []string, o raw.Options) (conversion, error) {
	if o.Like != nil {
		return conversionFor(o)
	}
	var failures []error
	for _, path := range paths {
		if err := context.Cause(ctx); err != nil {
			return conversion{}, err
		}
		first, err := decodeFile(path)
		if err == nil {
			return conversionForNewModel(first, path, o.ImageSize), nil
		}
		failures = append(failures, raw.WithPath(path, err))
	}
	return conversion{}, reportUnreadable(&raw.Examples{Name: name}, failures, o)
}

// report tells the user what went wrong, or was lost, when the examples were decoded.
func report(e *raw.Examples, outcomes []outcome, c conversion, o raw.Options) error {
	var failures []error
	var withMorePages []string
	for _, result := range outcomes {
		if result.unreadable != nil {
			failures = append(failures, result.unreadable)
		}
		if result.morePages {
			withMorePages = append(withMorePages, result.path)
		}
	}
	if err := reportUnreadable(e, failures, o); err != nil {
		return err
	}
	if withMorePages != nil {
		o.Logger().Warn("reading only the first page of files that have several",
			"count", len(withMorePages), "first", withMorePages[0])
	}
	logDepth(e.Name, outcomes, c, o)
	return nil
}
