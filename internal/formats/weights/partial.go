package weights

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/patterns"
)

// A Partial says how a model starts from some of a file's tensors.
type Partial struct {
	// Sources has the file's name for each of the model's variables that is loaded.
	Sources map[string]string
	// Skipped lists the file's other tensors, and Fresh the model's other variables.
	Skipped, Fresh []string
}

// An entry is one of a file's tensors or of a model's variables, with its shape in a file.
type entry struct {
	name  string
	shape []uint64
}

// MatchExcept pairs a model's variables with the file's tensors, as Weights does, but leaves
// out those on either side that the patterns choose.
//
// A layer may have one name in the file and another in the model, and it is enough to skip
// one of them. Its counterpart is then known by having no partner of its own shape.
//
// tables names the model's tables. The patterns may choose those too, but the caller pairs them.
func (f *File) MatchExcept(layout graph.Layout, skip []string, tables ...string) (Partial, error) {
	var inFile, inModel []entry
	for _, name := range f.weightNames(layout) {
		view, _ := f.Tensor(name)
		inFile = append(inFile, entry{name, view.Shape()})
	}
	slices.SortFunc(inFile, func(a, b entry) int { return inNumberOrder(a.name, b.name) })
	for _, w := range layout {
		inModel = append(inModel, entry{w.Name, Tensor{Weight: w}.Shape()})
	}
	if pattern, found := patterns.Unused(skip, slices.Concat(f.Names(), namesOf(inModel), f.TableNames(), tables)); found {
		const format = "the job skips %q, but there is no such tensor; the file's last is %q, and the model's last is %q"
		return Partial{}, fmt.Errorf(format, pattern, lastName(inFile), lastName(inModel))
	}

	skips := patterns.Matcher(skip...)
	offered := withoutSkipped(inFile, inModel, skips)
	wanted := withoutSkipped(inModel, inFile, skips)
	loadsTable := slices.ContainsFunc(tables, func(name string) bool { return !skips(name) })
	if !loadsTable && (len(wanted) == 0 || len(offered) == 0) {
		return Partial{}, errors.New("the job skips so much that nothing is left to load")
	}
	if err := checkPartners(wanted, offered); err != nil {
		return Partial{}, fmt.Errorf("%w; add it to --init-skip, or build the model that the file is of", err)
	}
	isFresh := func(w graph.Weight) bool { return !has(wanted, w.Name) }
	renamed, err := f.matchByShape(slices.DeleteFunc(slices.Clone(layout), isFresh), namesOf(offered))
	if err != nil {
		return Partial{}, err
	}

	p := Partial{Sources: map[string]string{}}
	for _, name := range namesOf(wanted) {
		p.Sources[name] = cmp.Or(renamed[name], name)
	}
	p.Skipped = slices.DeleteFunc(namesOf(inFile), func(name string) bool { return has(offered, name) })
	p.Fresh = slices.DeleteFunc(namesOf(inModel), func(name string) bool { return has(wanted, name) })
	return p, nil
}

// withoutSkipped returns the entries of one side that are to be paired with the other's.
func withoutSkipped(ours, theirs []entry, skips func(string) bool) []entry {
	theirKinds := map[string]bool{}
	// Each tensor that is skipped under a name that we lack may have one counterpart here.
	counterparts := map[string]int{}
	for _, e := range theirs {
		switch {
		case !skips(e.name):
			theirKinds[kindOf(e.name, e.shape)] = true
		case !has(ours, e.name):
			counterparts[lastPart(e.name)]++
		}
	}
	var kept []entry
	for _, e := range ours {
		switch {
		case skips(e.name):
		case !theirKinds[kindOf(e.name, e.shape)] && counterparts[lastPart(e.name)] > 0:
			counterparts[lastPart(e.name)]--
		default:
			kept = append(kept, e)
		}
	}
	return kept
}

// checkPartners names an entry that can have no partner, since its side has more of its kind.
func checkPartners(wanted, offered []entry) error {
	if e, found := surplus(wanted, offered); found {
		i := slices.IndexFunc(offered, func(other entry) bool { return other.name == e.name })
		if i >= 0 {
			return fmt.Errorf("%s has shape %v, but the model needs %v", e.name, offered[i].shape, e.shape)
		}
		return fmt.Errorf("it has no tensor for the model's %s, of shape %v", e.name, e.shape)
	}
	if e, found := surplus(offered, wanted); found {
		return fmt.Errorf("the model has no variable for its %.80q, of shape %v", e.name, e.shape)
	}
	return nil
}

// surplus returns our last entry that the other side lacks, of a kind of which we have more.
func surplus(ours, theirs []entry) (entry, bool) {
	extra := map[string]int{}
	for _, e := range ours {
		extra[kindOf(e.name, e.shape)]++
	}
	for _, e := range theirs {
		extra[kindOf(e.name, e.shape)]--
	}
	for _, e := range slices.Backward(ours) {
		same := func(other entry) bool { return other.name == e.name && slices.Equal(other.shape, e.shape) }
		if extra[kindOf(e.name, e.shape)] > 0 && !slices.ContainsFunc(theirs, same) {
			return e, true
		}
	}
	return entry{}, false
}

// SkipsHead reports whether the patterns choose the last variable of the model that the file
// describes. The outputs of a model that starts from the file may then have new meanings.
func (f *File) SkipsHead(skip []string) bool {
	if len(skip) == 0 {
		return false
	}
	model, err := f.Model()
	if err != nil {
		return false
	}
	for _, step := range slices.Backward(model.Steps) {
		if step.Kind == graph.Param {
			return patterns.Matcher(skip...)(step.Name)
		}
	}
	return false
}

func namesOf(entries []entry) []string {
	var names []string
	for _, e := range entries {
		names = append(names, e.name)
	}
	return names
}

func has(entries []entry, name string) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return e.name == name })
}

func lastName(entries []entry) string {
	if len(entries) == 0 {
		return ""
	}
	return entries[len(entries)-1].name
}

// lastPart returns the end of a name, such as bias.
func lastPart(name string) string { return name[strings.LastIndex(name, ".")+1:] }
