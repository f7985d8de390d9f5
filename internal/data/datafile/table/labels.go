package table

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// labels gathers a table's label column.
type labels struct {
	// texts has the cells as the file spells them, one for each of the examples' Classes.
	texts []text
	// isMissing reports whether a cell stands for no label.
	isMissing func(contents string) bool

	withoutLabel     int // rows
	firstWithoutLine int

	// These are set once the labels have been settled as numbers.
	notation *cell.Notation
	unit     string
}

const labelRemedy = "; mend the cell or leave it empty, or give --task classify"

func notFiniteLabel(contents string) error {
	return fmt.Errorf("the label %.40q is not a finite number; leave the cell empty", contents)
}

// code matches the codes of regions and countries, among which NA is one.
var code = regexp.MustCompile(`^[A-Z]{2,4}$`)

// newLabels decides from the first labels whether NA and None are classes, or missing.
// If the label column is declared to be categories, they are classes.
func newLabels(sample []string, declared bool, o raw.Options) *labels {
	present := slices.DeleteFunc(slices.Clone(sample), cell.IsMissing)
	areNumbers := len(present) > 0 && Count(present, cell.IsNumber) == len(present)
	areCodes := len(present) > 0 && Count(present, code.MatchString) == len(present) &&
		!areNumbers && !slices.Contains(present, "YES") && !slices.Contains(present, "NO")

	l := &labels{}
	l.isMissing = func(contents string) bool {
		folded := cell.Fold(contents)
		switch {
		case !cell.IsMissing(folded):
			return false
		case cell.IsSurelyMissing(folded):
			return true
		case o.Like != nil && o.Like.Target != nil, o.Task == raw.Regress:
			return true
		case o.Like != nil && slices.ContainsFunc(o.Like.Classes, func(class string) bool { return cell.Fold(class) == folded }):
			return false
		case declared:
			return false
		case folded == "na" && strings.TrimSpace(contents) != "Na": // That is sodium.
			return o.Like != nil || !areCodes
		}
		return areNumbers
	}
	return l
}

// add gives the examples a row's label. It returns false if the row has none.
func (l *labels) add(e *raw.Examples, row Row, column int) (hasLabel bool, err error) {
	contents := row.Cells[column]
	if !e.HasLabel(contents) && l.skipIfMissing(contents, row.Line) {
		return false, nil
	}
	if err := e.AddLabel(contents); err != nil {
		return false, err
	}
	class := int(e.Labels[len(e.Labels)-1])
	if class == len(l.texts) {
		l.texts = append(l.texts, text{contents: strings.Clone(contents), firstLine: row.Line})
	}
	l.texts[class].rows++
	return true, nil
}

// skipIfMissing counts a row that has no label, and reports whether this is one.
func (l *labels) skipIfMissing(contents string, line int) bool {
	if !l.isMissing(contents) {
		return false
	}
	if l.withoutLabel == 0 {
		l.firstWithoutLine = line
	}
	l.withoutLabel++
	return true
}

// settleLabels reads the labels as numbers in the table's notation, if they may be wanted so.
func (r *Reader) settleLabels() error {
	o := r.options
	texts := r.labels.texts
	mustBeNumbers := o.Task == raw.Regress || o.Like != nil && o.Like.Target != nil
	if !mustBeNumbers && (o.Task == raw.Classify || o.Like != nil || r.labelDeclared) {
		return nil
	}
	if !mustBeNumbers && len(texts) <= fewValues && !slices.ContainsFunc(r.Examples.Numbers, isFraction) {
		return nil // So few are classes, whatever they look like.
	}
	notation := r.freshNotation()
	learnFromTexts(texts, &notation)
	notation.Mark = cmp.Or(notation.Mark, r.Notation.Mark)
	s := surveyTexts(texts, r.rows, notation)
	var test measureTest
	for _, m := range s.meanings {
		if m.form == numberForm {
			test.add(m.number)
		}
	}
	areNumbers := s.rows[numberForm] == r.rows
	hasSlips := s.hasStrays() && test.isMeasuring && !straysAreClasses(s)
	if !mustBeNumbers && !areNumbers && !hasSlips {
		for i := range r.Examples.Numbers {
			r.Examples.Numbers[i] = math.NaN()
		}
		return nil
	}
	numbers, line, err := numbersOf(texts, s, labelRemedy)
	if err == nil {
		r.labels.unit, line, err = unitOf(texts, s, "")
	}
	missing := slices.IndexFunc(numbers, math.IsNaN)
	if err == nil && missing >= 0 {
		line = texts[missing].firstLine
		err = notFiniteLabel(texts[missing].contents)
	}
	if err != nil {
		return r.cellError(line, r.label, err)
	}
	r.Examples.Numbers = numbers
	r.labels.notation = &notation
	return nil
}

// straysAreClasses reports whether the words among numbered labels are as common as they
// are. Such a word is one more class, as "other" may be.
func straysAreClasses(s survey) bool {
	for _, m := range s.meanings {
		if m.number != math.Trunc(m.number) {
			return false
		}
	}
	const rowsForAClass = 5
	return s.rows[numberForm] >= rowsForAClass*s.distinct[numberForm] && s.rows[wordForm] >= rowsForAClass*s.distinct[wordForm]
}
