package csv

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/table"
)

// sections are the first rows of a table, sorted by what they are.
type sections struct {
	titles []table.Row
	header *table.Row // nil if there is none
	data   []table.Row
}

// names returns the header's cells, or nil. Bytes that are not UTF-8 do no harm in a name,
// so they are replaced.
func (s sections) names() []string {
	if s.header == nil {
		return nil
	}
	names := make([]string, len(s.header.Cells))
	for i, text := range s.header.Cells {
		names[i], _ = unicode.UTF8.NewDecoder().String(text) // This decoder cannot fail.
	}
	return names
}

// findHeader splits a table's first rows into sections. There is at least one.
func findHeader(sample []table.Row, known clues) (sections, error) {
	if len(sample) > 2 && isCountsLine(sample[0], sample[1:]) {
		below, err := findHeader(sample[1:], known)
		below.titles = slices.Concat(sample[:1], below.titles)
		return below, err
	}
	typical := findTypicalRow(sample)
	candidates, header := headerCandidates(sample, typical, known)
	if len(candidates) == 0 {
		return withoutHeader(sample, typical)
	}
	if header < 0 {
		var err error
		header, err = chooseHeader(sample, candidates, typical)
		if err != nil {
			return sections{}, err
		}
	}
	data := sample[header+1:]
	return sections{
		titles: sample[:header],
		header: alignHeader(sample[header], data),
		data:   data,
	}, nil
}

// isCountsLine recognises the first line of scikit-learn's own files. It has the numbers
// of examples and of features, and then any names of classes.
func isCountsLine(first table.Row, below []table.Row) bool {
	example := below[len(below)-1]
	if first.Width() < 2 || example.Width() < 3 || table.Count(example.Cells, cell.IsNumber) < example.Width() {
		return false
	}
	rows, rowsErr := strconv.Atoi(first.Cells[0])
	features, featuresErr := strconv.Atoi(first.Cells[1])
	namesFollow := table.Count(first.Cells[2:], isValue) == 0
	fits := rows >= max(2, len(below)-1) && features == example.Width()-1 // A header may come between.
	return rowsErr == nil && featuresErr == nil && fits && namesFollow
}

// A typicalRow has the median measures of the rows of data.
type typicalRow struct {
	width  int
	values int // It is zero for a table of words.
	words  int
}

func findTypicalRow(sample []table.Row) typicalRow {
	const maxRows = 200
	rows := sample[:min(len(sample), maxRows)]
	hasNoValue := func(r table.Row) bool { return table.Count(r.Cells, isValue) == 0 }
	// Titles and the header have no values, and are left out. But if the last rows mostly
	// have none either, the table is one of words.
	withValues := slices.DeleteFunc(slices.Clone(rows), hasNoValue)
	end := rows[len(rows)/2:]
	endsInWords := 2*len(slices.DeleteFunc(slices.Clone(end), hasNoValue)) < len(end)
	if len(withValues) == 0 || endsInWords && len(rows) > minSampleRows {
		withValues = end
	}
	var widths, values, words []int
	for _, r := range withValues {
		widths = append(widths, r.Width())
		values = append(values, table.Count(r.Cells, isValue))
		words = append(words, table.Count(r.Cells, isWord))
	}
	return typicalRow{width: median(widths), values: median(values), words: median(words)}
}

// median sorts the numbers, and returns the one in the middle.
func median(numbers []int) int {
	slices.Sort(numbers)
	return numbers[len(numbers)/2]
}

// headerCandidates lists the rows above the data that could be the header. certain is
// one that is as wide as the table and has names that are known, or -1.
func headerCandidates(sample []table.Row, typical typicalRow, known clues) (candidates []int, certain int) {
	for i, r := range sample {
		values := table.Count(r.Cells, isValue)
		words := table.Count(r.Cells, isWord)
		fullWidth := r.Width() >= typical.width
		named := known.namesColumns(r, typical)

		// Some names of columns may be numbers, such as years.
		mostlyWords := values == 0 || 2*values < typical.values && words > values+1
		holdsNames := named || isNumberedHeader(r, sample[i+1:]) || namesYears(r, sample[i+1:]) ||
			mostlyWords && !known.looksLikeData(r, sample[i+1:])
		if !holdsNames && fullWidth {
			break // The data starts here.
		}
		if !holdsNames || isTitle(r, typical) {
			continue
		}
		candidates = append(candidates, i)
		if fullWidth && named {
			return candidates, i
		}
		// Where the data is mostly words, a second row of words says nothing against the first.
		dataIsWords := typical.values == 0 || typical.words > max(1, typical.values)
		if fullWidth && dataIsWords {
			break
		}
	}
	return candidates, -1
}

// isTitle reports whether a row is too short to name the columns.
func isTitle(r table.Row, typical typicalRow) bool {
	filled := len(r.Cells) - table.Count(r.Cells, cell.IsBlank)
	return 2*r.Width() <= typical.width || filled < min(2, typical.width)
}

// chooseHeader returns the one candidate that is as wide as the table. If none is, it
// returns the last.
func chooseHeader(sample []table.Row, candidates []int, typical typicalRow) (int, error) {
	var fullWidth []int
	for _, i := range candidates {
		if sample[i].Width() >= typical.width {
			fullWidth = append(fullWidth, i)
		}
	}
	switch len(fullWidth) {
	case 0:
		return candidates[len(candidates)-1], nil
	case 1:
		return fullWidth[0], nil
	}
	return 0, fmt.Errorf("lines %d and %d both look like the header; remove one",
		sample[fullWidth[0]].Line, sample[fullWidth[1]].Line)
}

// withoutHeader starts the data at the first row that has a value, or is too wide for a
// title. A short row with a value will thus be reported as bad data.
func withoutHeader(sample []table.Row, typical typicalRow) (sections, error) {
	isData := func(r table.Row) bool { return table.Count(r.Cells, isValue) > 0 || !isTitle(r, typical) }
	start := max(0, slices.IndexFunc(sample, isData))
	first := sample[start]
	countsFromZero := table.SequenceLength(first.Cells) == first.Width() && strings.TrimSpace(first.Cells[0]) == "0"
	if countsFromZero && first.Width() >= 3 {
		return sections{}, fmt.Errorf("line %d may be pandas' numbers for the columns or an example; "+
			"give the columns names", first.Line)
	}
	return sections{titles: sample[:start], data: sample[start:]}, nil
}

// isNumberedHeader reports whether a row has the names 0, 1, 2... that pandas gives to
// columns. Either they count up for longer than data would, or they follow the empty
// name of an index that numbers the rows below.
func isNumberedHeader(r table.Row, below []table.Row) bool {
	const longerThanData = 8
	numbered := table.SequenceLength(r.Cells)
	if numbered < r.Width()-2 { // The index and the label may have other names.
		return false
	}
	if numbered >= longerThanData {
		return true
	}
	return numbered >= 2 && cell.IsBlank(r.Cells[0]) && len(below) > 2 && table.IsRowNumbers(below, 0)
}

// namesYears reports whether a row's numbers are two or more years in order, which the next row's are not.
func namesYears(r table.Row, below []table.Row) bool {
	years, numbers := yearsIn(r)
	if len(below) == 0 || len(years) < 2 || len(years) < numbers || !slices.IsSorted(years) {
		return false
	}
	yearsBelow, _ := yearsIn(below[0])
	return len(yearsBelow) == 0
}

func yearsIn(r table.Row) (years []int, numbers int) {
	for _, text := range r.Cells {
		if !cell.IsNumber(text) {
			continue
		}
		numbers++
		year, _ := strconv.Atoi(strings.TrimSpace(text))
		if year >= 1900 && year <= 2100 {
			years = append(years, year)
		}
	}
	return years, numbers
}

// alignHeader puts each name above its column. R's write.table gives the column of row
// numbers no name at all, so its header is one cell short.
func alignHeader(header table.Row, data []table.Row) *table.Row {
	if len(data) > 1 && len(header.Cells)+1 == data[0].Width() && table.IsRowNumbers(data, 0) {
		header.Cells = append([]string{""}, header.Cells...)
	}
	return &header
}

// uncomment removes the "# " that NumPy's savetxt puts before a header.
func uncomment(r *table.Row, separator rune) {
	if table.Count(r.Cells, isValue) > 0 {
		return
	}
	if separator == ' ' && r.Cells[0] == "#" && r.Width() > 1 {
		r.Cells = r.Cells[1:]
		return
	}
	name, commented := strings.CutPrefix(r.Cells[0], "# ")
	if commented && !cell.IsBlank(name) {
		r.Cells[0] = name
	}
}
