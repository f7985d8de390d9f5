package weights

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/compiler/graph"
)

// OptimizerPrefix starts the names of a checkpoint's tensors that are not weights.
const OptimizerPrefix = "optimizer."

// batchCounter ends the name of an integer that PyTorch's batch norm saves, and ours does not use.
const batchCounter = "num_batches_tracked"

// Weights returns the file's values for a model. PyTorch names tensors after the
// user's own modules, so a file that lacks our names is matched by shape.
func (f *File) Weights(layout graph.Layout) ([]float32, error) {
	names := f.weightNames(layout)
	if len(names) != len(layout) {
		return nil, fmt.Errorf("it holds %d tensors, but the model has %d: %s", len(names), len(layout), firstDifference(names, layout))
	}
	source := map[string]string{}
	if slices.ContainsFunc(layout, func(w graph.Weight) bool { return !slices.Contains(names, w.Name) }) {
		var err error
		source, err = f.matchByShape(layout, names)
		if err != nil {
			return nil, err
		}
	}
	return f.Append(nil, layout, func(weight string) string { return cmp.Or(source[weight], weight) })
}

// weightNames lists the tensors that could be a model's variables.
func (f *File) weightNames(layout graph.Layout) []string {
	needed := func(name string) bool {
		return slices.ContainsFunc(layout, func(w graph.Weight) bool { return w.Name == name })
	}
	return slices.DeleteFunc(f.Names(), func(name string) bool {
		return strings.HasPrefix(name, OptimizerPrefix) || strings.HasSuffix(name, batchCounter) && !needed(name)
	})
}

// firstDifference names a tensor that only one of two lists of different lengths has.
func firstDifference(names []string, layout graph.Layout) string {
	for _, w := range layout {
		if !slices.Contains(names, w.Name) {
			return fmt.Sprintf("it has no %q", w.Name)
		}
	}
	extra := slices.IndexFunc(names, func(name string) bool {
		return !slices.ContainsFunc(layout, func(w graph.Weight) bool { return w.Name == name })
	})
	return fmt.Sprintf("the model has no %.80q", names[extra])
}

var digits = regexp.MustCompile(`[0-9]+`)

// kindOf describes what a tensor must share with the variable that it is matched to.
func kindOf(name string, shape []uint64) string {
	return fmt.Sprint(lastPart(name), " of shape ", shape)
}

// inNumberOrder compares two names so that the numbers in them sort as numbers do.
func inNumberOrder(a, b string) int {
	padded := func(name string) string {
		return digits.ReplaceAllStringFunc(name, func(n string) string { return fmt.Sprintf("%020s", n) })
	}
	return strings.Compare(padded(a), padded(b))
}

// numbersGiveOrder reports whether two names first differ in a number, as fc1 and fc2 do, or
// the 0.1 and 2.branch.0 of a PyTorch Sequential.
func numbersGiveOrder(a, b string) bool {
	textsA, textsB := digits.Split(a, -1), digits.Split(b, -1)
	numbersA, numbersB := digits.FindAllString(a, -1), digits.FindAllString(b, -1)
	for i := range min(len(numbersA), len(numbersB)) {
		if textsA[i] != textsB[i] {
			return false
		}
		if numbersA[i] != numbersB[i] {
			return true
		}
	}
	return false
}

// matchByShape pairs tensors of one shape and suffix, such as .bias. Where there
// are several, their names must first differ in a number, which gives their order. They
// go to the layout's weights in the layout's order.
func (f *File) matchByShape(layout graph.Layout, names []string) (map[string]string, error) {
	slices.SortFunc(names, inNumberOrder)
	groups := map[string][]string{}
	kinds := map[string]string{}
	for _, name := range names {
		view, _ := f.Tensor(name)
		k := kindOf(name, view.Shape())
		kinds[name] = k
		groups[k] = append(groups[k], name)
	}
	// A kind whose tensors all have the model's own names needs no guess at their order.
	renamed := map[string]bool{}
	for _, w := range layout {
		if k := kindOf(w.Name, Tensor{Weight: w}.Shape()); kinds[w.Name] != k {
			renamed[k] = true
		}
	}
	for _, name := range names {
		k := kinds[name]
		i := slices.Index(groups[k], name)
		if renamed[k] && i > 0 && !numbersGiveOrder(groups[k][i-1], name) {
			const format = "cannot tell whether %s or %s comes first: name the tensors like %s"
			return nil, fmt.Errorf(format, groups[k][i-1], name, layout[0].Name)
		}
	}
	source := map[string]string{}
	for _, w := range layout {
		k := kindOf(w.Name, Tensor{Weight: w}.Shape())
		if !renamed[k] {
			continue
		}
		if len(groups[k]) == 0 {
			return nil, fmt.Errorf("it has no tensor for %s: no %s", w.Name, k)
		}
		source[w.Name] = groups[k][0]
		groups[k] = groups[k][1:]
	}
	return source, nil
}
