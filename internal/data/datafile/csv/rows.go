package csv

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/datafile/table"
)

const (
	// maxRowBytes also bounds what an unclosed quote can swallow.
	maxRowBytes = 16 << 20

	// A table's layout is worked out from a sample of its first rows. The sample ends
	// early if it reaches sampleBytes, but never before minSampleRows.
	sampleBytes   = 1 << 20
	minSampleRows = 8
)

// openRows decodes a file's text, and finds its separator. A byte-order mark overrules the
// encoding. With neither, the bytes are left as they are, so that a wrong one can be named.
func openRows(contents io.Reader, encodingName string) (*rowReader, error) {
	var decoder transform.Transformer = transform.Nop
	if encodingName != "" {
		named, err := raw.Encoding(encodingName)
		if err != nil {
			return nil, fmt.Errorf("--encoding %w", err)
		}
		decoder = named.NewDecoder()
	}
	decoded := transform.NewReader(contents, unicode.BOMOverride(decoder))
	text := bufio.NewReaderSize(&lineFeedReader{Reader: decoded}, sampleBytes)
	start, err := text.Peek(sampleBytes)
	switch {
	case err != nil && err != io.EOF:
		return nil, raw.AsTruncation(err)
	case bytes.IndexByte(start, 0) >= 0:
		return nil, errors.New("it is not IDX, .npz, Parquet, a picture, or CSV in UTF-8 or in UTF-16 with a byte-order mark; --encoding names any other")
	case isWebPage(start):
		return nil, errors.New("it is a web page, not data; download it again")
	}
	return newRowReader(text, chooseSeparator(start)), nil
}

func isWebPage(text []byte) bool {
	start := bytes.ToLower(text[:min(len(text), 16)])
	return bytes.HasPrefix(start, []byte("<!doctype")) || bytes.HasPrefix(text, []byte("<html"))
}

// A rowReader splits text into rows of cells, and passes over empty rows.
type rowReader struct {
	*csv.Reader
	sinceRow *raw.Meter // counts the bytes since the latest row
	line     int        // of the latest row
	// These count rows of nothing but separators: since the latest row, and between earlier ones.
	emptySinceRow, emptyBetween int
}

func newRowReader(text io.Reader, separator rune) *rowReader {
	r := &rowReader{}
	lines := &wholeLineReader{text: bufio.NewReader(text), checkLength: r.checkLength}
	r.sinceRow = &raw.Meter{Reader: lines, Check: r.checkLength}
	r.Reader = csv.NewReader(r.sinceRow)
	r.Comma = separator
	r.FieldsPerRecord = -1                 // Titles are narrower than the table.
	r.TrimLeadingSpace = separator != '\t' // Trimming tabs would lose empty cells.
	r.ReuseRecord = true
	return r
}

// notation goes by the separator, since semicolons are used where a point marks thousands.
func (r *rowReader) notation() cell.Notation { return cell.Notation{PointIsDecimal: r.Comma != ';'} }

func (r *rowReader) warnOfEmptyRows(o raw.Options) {
	if o.Unlabelled && r.emptyBetween > 0 {
		o.Log.Warn("skipping rows whose cells are all empty; the row numbers do not count them", "rows", r.emptyBetween)
	}
}

func (r *rowReader) checkLength(bytes int64) error {
	if bytes > maxRowBytes {
		return fmt.Errorf("after line %d: a row is over the limit of %d MiB, or has a quote that is not closed",
			r.line, maxRowBytes>>20)
	}
	return nil
}

// next returns a row that is valid until the next call, or io.EOF.
func (r *rowReader) next() (table.Row, error) {
	for {
		cells, err := r.Read()
		if parseError, ok := errors.AsType[*csv.ParseError](err); ok {
			return table.Row{}, fmt.Errorf("line %d: %w", parseError.StartLine, parseError.Err)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return table.Row{}, raw.ErrTruncated
		}
		if err != nil {
			return table.Row{}, err
		}
		if r.Comma == twoColons { // encoding/csv can split only at one character.
			cells = strings.Split(strings.Join(cells, ":"), "::")
		}
		next := table.Row{Cells: cells}
		if next.Width() == 0 {
			if len(cells) > 1 && r.line > 0 {
				r.emptySinceRow++
			}
			continue
		}
		r.emptyBetween += r.emptySinceRow
		r.emptySinceRow = 0
		next.Line, _ = r.FieldPos(0)
		r.line = next.Line
		r.sinceRow.Count = 0
		return next, nil
	}
}

// sample returns copies of the next rows. With an error, it returns the rows before it.
func (r *rowReader) sample(maxRows int) ([]table.Row, error) {
	var sample []table.Row
	for len(sample) < maxRows {
		if len(sample) >= minSampleRows && r.InputOffset() >= sampleBytes {
			break
		}
		next, err := r.next()
		if err == io.EOF {
			break
		}
		if err != nil {
			return sample, err
		}
		next.Cells = slices.Clone(next.Cells)
		sample = append(sample, next)
	}
	return sample, nil
}
