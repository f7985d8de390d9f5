package images

import (
	"fmt"
	"strings"

	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// reportUnreadable returns an error that lists the files that failed, or warns of them if
// they are to be skipped. e has the examples that were read, and each failure names its file.
func reportUnreadable(e *raw.Examples, failures []error, o raw.Options) error {
	total := len(e.Files) + len(failures)
	switch {
	case len(failures) == 0:
		return nil
	case total == 1:
		return failures[0]
	case len(e.Files) == 0:
		return raw.WithPath(e.Name, fmt.Errorf("none of its %d images can be read:%s", total, asList(failures)))
	case !o.SkipUnreadable:
		return raw.WithPath(e.Name, fmt.Errorf("%d of its %d images cannot be read; "+
			"fix or remove them, or give --skip-unreadable:%s", len(failures), total, asList(failures)))
	}
	for _, failure := range failures {
		o.Logger().Warn("skipping an image that cannot be read", "problem", failure)
	}
	return nil
}

// asList puts each failure on an indented line of its own.
func asList(failures []error) string {
	var list strings.Builder
	for _, failure := range failures {
		list.WriteString("\n  " + failure.Error())
	}
	return list.String()
}
