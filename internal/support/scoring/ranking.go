package scoring

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

const (
	// maxListed is how many examples are ranked exactly. More are counted in bins, so that
	// scoring a stream takes bounded memory.
	maxListed = 1 << 20
	// A bin holds the margins whose float32 starts with the same bits, which is over three digits.
	binBits = 20
)

// A Ranking gathers the outputs of a model with two classes.
type Ranking struct {
	examples []ranked
	bins     []tie // They take the place of the examples once those are too many.
}

type ranked struct {
	margin float64 // by which the second class leads
	class  int
}

// A tie counts the examples of each class that have one rank.
type tie [2]int

// Add takes one example. It ignores a model with more classes.
func (r *Ranking) Add(outputs []float32, class int) {
	if len(outputs) != 2 {
		return
	}
	if len(r.examples) == maxListed {
		r.moveToBins()
	}
	margin := float64(outputs[1]) - float64(outputs[0])
	if r.bins != nil {
		r.bins[binOf(margin)][class]++
		return
	}
	r.examples = append(r.examples, ranked{margin: margin, class: class})
}

func (r *Ranking) moveToBins() {
	r.bins = make([]tie, 1<<binBits)
	for _, example := range r.examples {
		r.bins[binOf(example.margin)][example.class]++
	}
	r.examples = nil
}

// binOf never gives a larger margin a lower bin.
func binOf(margin float64) int {
	const middle = 1 << (binBits - 1)
	size := int(math.Float32bits(float32(math.Abs(margin))) >> (32 - binBits))
	if margin < 0 {
		return middle - size
	}
	return middle + size
}

// ties yields the ranks, from the lowest.
func (r *Ranking) ties() iter.Seq[tie] {
	if r.bins != nil {
		return slices.Values(r.bins)
	}
	slices.SortFunc(r.examples, func(a, b ranked) int { return cmp.Compare(a.margin, b.margin) })
	return func(yield func(tie) bool) {
		for rest := r.examples; len(rest) > 0; {
			var tied tie
			margin := rest[0].margin
			for ; len(rest) > 0 && cmp.Compare(rest[0].margin, margin) == 0; rest = rest[1:] {
				tied[rest[0].class]++
			}
			if !yield(tied) {
				return
			}
		}
	}
}

// AUC returns the area under the ROC curve: the chance that an example of the second class
// is ranked above one of the first, with a tie counting half. It needs some of each.
func (r *Ranking) AUC() (area float64, ok bool) {
	var firsts, seconds, wins float64
	for tied := range r.ties() {
		tiedFirsts, tiedSeconds := float64(tied[0]), float64(tied[1])
		wins += tiedSeconds * (firsts + tiedFirsts/2)
		firsts += tiedFirsts
		seconds += tiedSeconds
	}
	if firsts == 0 || seconds == 0 {
		return 0, false
	}
	return wins / (firsts * seconds), true
}
