package corpus

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// A HoldOut is an amount of validation data. At most one field is set.
type HoldOut struct {
	Count int
	// Share, from 0 to 1, is taken from each class.
	Share float64
}

// holdOut moves examples out of e, and returns them. It returns nil if the amount is zero.
// They are chosen at random, since files are often sorted by class. The choice is the
// same on every node and for every seed.
func holdOut(e *raw.Examples, amount HoldOut, task raw.Task) (*raw.Examples, error) {
	if amount == (HoldOut{}) {
		return nil, nil
	}
	random := rand.NewPCG(1, 1)
	count := cmp.Or(amount.Count, max(1, int(math.Round(amount.Share*float64(e.Total())))))
	if count >= e.Total() {
		return nil, fmt.Errorf("%s has %d examples, too few to hold out %d", e.Name, e.Total(), count)
	}
	if e.Whole != nil {
		return holdOutLast(e, count, task)
	}
	var chosen []bool
	if amount.Share > 0 && task == raw.Classify {
		chosen = chooseByClass(e, amount.Share, random)
	} else {
		chosen = choose(count, e.Len(), random)
	}
	if !slices.Contains(chosen, true) {
		return nil, fmt.Errorf("%s has one example of each class, so none can be held out", e.Name)
	}
	width := graph.Size(e.Shape)
	held := *e
	e.Bytes, held.Bytes = splitRows(e.Bytes, chosen, width)
	e.Floats, held.Floats = splitRows(e.Floats, chosen, width)
	e.Labels, held.Labels = splitRows(e.Labels, chosen, 1)
	if e.OnePerFile {
		e.Files, held.Files = splitRows(e.Files, chosen, 1)
	}
	return &held, nil
}

// chooseByClass marks a share of each class. One with two examples or more is on both sides.
func chooseByClass(e *raw.Examples, share float64, random *rand.PCG) []bool {
	keys := make([]string, len(e.Classes))
	for i, label := range e.Classes {
		keys[i] = classKey(label)
	}
	members := map[string][]int{}
	for example, label := range e.Labels {
		members[keys[label]] = append(members[keys[label]], example)
	}
	// The largest class comes last, and makes up for the rounding of the others.
	order := slices.SortedFunc(maps.Keys(members), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(members[a]), len(members[b])), cmp.Compare(a, b))
	})
	chosen := make([]bool, e.Len())
	var seen, taken int
	for _, key := range order {
		examples := members[key]
		seen += len(examples)
		due := int(math.Round(share*float64(seen))) - taken
		// No class gives less than its own share, rounded down.
		fair := max(1, int(share*float64(len(examples))))
		count := min(max(due, fair), len(examples)-1)
		taken += count
		for i, isChosen := range choose(count, len(examples), random) {
			chosen[examples[i]] = isChosen
		}
	}
	return chosen
}

// choose marks n of total places, by selection sampling. Each place's chance is the
// number still wanted over the number of places left.
func choose(n, total int, random *rand.PCG) []bool {
	chosen := make([]bool, total)
	for i := range chosen {
		left := uint64(total - i)
		if random.Uint64()%left < uint64(n) {
			chosen[i] = true
			n--
		}
	}
	return chosen
}

// splitRows copies out the chosen rows, and closes up the others in place.
func splitRows[T any](values []T, chosen []bool, width int) (kept, taken []T) {
	kept = values[:0]
	for i := range len(values) / width {
		row := values[i*width:][:width]
		if chosen[i] {
			taken = append(taken, row...)
		} else {
			kept = append(kept, row...)
		}
	}
	return kept, taken
}
