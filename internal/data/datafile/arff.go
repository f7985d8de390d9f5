package datafile

import (
	"context"
	"regexp"

	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// ARFF is Weka's format: comments and declarations, and then rows much like those of CSV.
// It has no reader, but the declarations of a simple file pass for a CSV file's title.

var (
	// arffStart matches a text that has only comments before its @relation. The comments
	// may be longer than the sample, so twenty lines of them are enough.
	arffStart = regexp.MustCompile(`(?i)^(\s*%[^\r\n]*[\r\n])*\s*@relation\s|^(\s*%[^\r\n]*[\r\n]){20}`)
	// arffLabelFirst matches a first attribute that is named as a label is.
	arffLabelFirst = regexp.MustCompile(`(?i)@relation[^@]*@attribute\s+['"]?(class|label)`)

	errARFF = foreign("an ARFF file", "keep the rows after @data as a CSV file, and give --label-column last; "+
		"or convert it with Weka's weka.core.converters.CSVSaver")
)

func isARFF(start []byte) bool { return arffStart.Match(withoutByteOrderMark(start)) }

// arffPart tries an ARFF file as a table, if it is known which column is the label.
// Otherwise, or if that fails, its error names the format.
func arffPart(path string, start []byte, table Part) Part {
	labelFirst := arffLabelFirst.Match(start)
	return func(ctx context.Context, o Options) (*Examples, error) {
		if o.Label == "" && o.Like == nil && !labelFirst {
			return nil, raw.WithPath(path, errARFF)
		}
		e, err := table(ctx, o)
		if err != nil && ctx.Err() == nil {
			return nil, raw.WithPath(path, errARFF)
		}
		o.Logger().Warn("reading an ARFF file as CSV, without its declarations", "file", path)
		return e, err
	}
}
