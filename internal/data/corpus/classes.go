package corpus

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// classKey returns what all the spellings of one class have in common. A single letter
// keeps its case, since a data set of letters has both a and A.
func classKey(label string) string {
	folded := cell.Fold(label)
	if n, err := strconv.ParseInt(folded, 10, 64); err == nil {
		return strconv.FormatInt(n, 10)
	}
	if utf8.RuneCountInString(label) == 1 {
		return label
	}
	return folded
}

// findClass looks a later file's label up among the keys of the training data. Some test
// files end each line with a full stop, which is no part of the label.
func findClass[T any](byKey map[string]T, label string) (found T, known bool) {
	found, known = byKey[classKey(label)]
	if !known {
		found, known = byKey[classKey(strings.TrimSuffix(label, "."))]
	}
	return found, known
}

// compareKeys puts numbers first, by value, and then words.
func compareKeys(a, b string) int {
	x, y := numberIn(a), numberIn(b)
	switch {
	case x != nil && y != nil:
		return x.Cmp(y)
	case x != nil:
		return -1
	case y != nil:
		return 1
	}
	return strings.Compare(a, b)
}

var fraction = regexp.MustCompile(`^-?[0-9]+\.[0-9]+$`)

// numberIn returns the exact value of a key that is a 64-bit integer or a fraction, or else nil.
func numberIn(key string) *big.Rat {
	if _, err := strconv.ParseInt(key, 10, 64); err != nil && !fraction.MatchString(key) {
		return nil
	}
	number, _ := new(big.Rat).SetString(key)
	return number
}

// findClasses lists the classes in the schema, in an order that does not depend on the
// order of the rows. test may be nil.
func findClasses(s *schema.Schema, train, test *raw.Examples, log *slog.Logger) error {
	uses := train.LabelCounts()
	spellings := commonestSpellings(train, uses, log)
	warnOfDoubtfulClasses(train, uses, spellings, log)
	if test != nil {
		if err := addTestClasses(spellings, train, test, log); err != nil {
			return err
		}
	}
	if len(spellings) < 2 && train.LabelGuessed {
		return fmt.Errorf("%s: every example has the label %q in the first column, so there is nothing to tell apart; "+
			"--label-column last would take the last", train.Name, train.Classes[0])
	}
	if len(spellings) < 2 {
		return fmt.Errorf("%s: every example has the label %q, so there is nothing to tell apart",
			train.Name, train.Classes[0])
	}
	for _, key := range slices.SortedFunc(maps.Keys(spellings), compareKeys) {
		s.Classes = append(s.Classes, spellings[key])
		if train.Names != nil {
			s.Names = append(s.Names, cmp.Or(train.Names[key], spellings[key]))
		}
	}
	return nil
}

// commonestSpellings returns the most used spelling of each class, by its key. uses has
// the number of examples for each of train.Classes.
func commonestSpellings(train *raw.Examples, uses []int, log *slog.Logger) map[string]string {
	spellings := map[string]string{}
	mostUses := map[string]int{}
	for i, label := range train.Classes {
		key := classKey(label)
		other, known := spellings[key]
		if known && other != label {
			log.Warn("taking two labels for one class", "file", train.Name, "one", other, "other", label)
		}
		if !known || uses[i] > mostUses[key] {
			spellings[key] = label
			mostUses[key] = uses[i]
		}
	}
	return spellings
}

// warnOfDoubtfulClasses points out a class that may be a typing mistake, or a missing value.
func warnOfDoubtfulClasses(train *raw.Examples, uses []int, spellings map[string]string, log *slog.Logger) {
	if label, ok := spellings["na"]; ok {
		log.Warn("taking a label for a class, though R writes it for a missing value", "file", train.Name, "label", label)
	}
	usedOnce := slices.Index(uses, 1)
	if usedOnce >= 0 && slices.Max(uses) > 2 {
		label := train.Classes[usedOnce]
		if spellings[classKey(label)] == label {
			log.Warn("a label has only one example", "file", train.Name, "label", label)
		}
	}
}

// addTestClasses adds the classes that only the test data has to spellings.
func addTestClasses(spellings map[string]string, train, test *raw.Examples, log *slog.Logger) error {
	var unknown []string
	for _, label := range test.Classes {
		if _, known := findClass(spellings, label); !known {
			unknown = append(unknown, label)
		}
	}
	if len(unknown) == len(test.Classes) {
		return fmt.Errorf("%s has labels such as %q, and none that %s has, such as %q",
			test.Name, unknown[0], train.Name, train.Classes[0])
	}
	if len(unknown) > 0 {
		log.Warn("some classes of the test data have no training examples",
			"file", test.Name, "count", len(unknown), "first", unknown[0])
	}
	for _, label := range unknown {
		spellings[classKey(label)] = label
	}
	return nil
}

// outputsByKey returns the output of each class, under the keys of its label and its name.
func outputsByKey(s *schema.Schema) map[string]int32 {
	outputs := map[string]int32{}
	for _, list := range [][]string{s.Names, s.Classes} {
		for i, label := range list {
			outputs[classKey(label)] = int32(i)
		}
	}
	return outputs
}

// numberLabels returns the number of the model's output for each example's label.
func numberLabels(e *raw.Examples, s *schema.Schema) ([]int32, error) {
	outputs := outputsByKey(s)
	outputOf := make([]int32, len(e.Classes))
	for class, label := range e.Classes {
		output, known := findClass(outputs, label)
		if !known {
			output = -1
		}
		outputOf[class] = output
	}
	labels := make([]int32, len(e.Labels))
	for i, class := range e.Labels {
		labels[i] = outputOf[class]
		if labels[i] < 0 {
			return nil, fmt.Errorf("%s: example %d has the label %q, which is not among the model's classes, such as %q",
				e.Name, i+1, e.Classes[class], firstClasses(s))
		}
	}
	return labels, nil
}

// firstClasses returns a few classes for a message to show.
func firstClasses(s *schema.Schema) []string { return s.Classes[:min(10, len(s.Classes))] }
