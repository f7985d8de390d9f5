package cache

import (
	"math"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// A tally gathers what a sample of the examples could miss, such as a rare class.
type tally struct {
	// described is the scan's own description. Its list of classes grows as the scan goes on.
	described *raw.Examples
	whole     raw.Whole
	classKeys []uint64 // for each of the classes that have been met
	unlisted  bool
	words     vocabulary
}

func newTally(described *raw.Examples, countWords bool) *tally {
	t := &tally{described: described}
	t.whole.Summaries = make([]raw.Summary, graph.Size(described.Shape))
	for i := range t.whole.Summaries {
		t.whole.Summaries[i] = raw.Summary{Low: math.Inf(1), High: math.Inf(-1)}
	}
	if countWords {
		t.words = newVocabulary(described.Table)
	}
	return t
}

// add takes the example that brings their number to count.
func (t *tally) add(e *raw.Example, count int) {
	t.whole.Summarised = count
	share := 1 / float64(count)
	for i, x := range e.Values {
		s := &t.whole.Summaries[i]
		if x < s.Low {
			s.Low = x
		}
		if x > s.High {
			s.High = x
		}
		// This is Welford's method. The conversions keep a processor from fusing a product
		// with a sum, so that every node gets the same bits.
		delta := x - s.Mean
		s.Mean += float64(delta * share)
		s.SumOfSquares += float64(delta * (x - s.Mean))
		s.Checksum = mix(s.Checksum ^ math.Float64bits(x))
	}
	t.words.add(e)
	t.addLabel(e)
}

func (t *tally) addLabel(e *raw.Example) {
	t.whole.NumberChecksum = mix(t.whole.NumberChecksum ^ math.Float64bits(e.Number))
	if e.Class == raw.Unlisted {
		t.unlisted = true
		return
	}
	for _, name := range t.described.Classes[len(t.classKeys):] {
		t.classKeys = append(t.classKeys, uint64(raw.KeyOf(name)))
		t.whole.ClassCounts = append(t.whole.ClassCounts, 0)
	}
	t.whole.ClassCounts[e.Class]++
	t.whole.ClassChecksum = mix(t.whole.ClassChecksum ^ t.classKeys[e.Class])
}

// describe adds what has been gathered to the description of the examples.
func (t *tally) describe(e *raw.Examples) {
	if t.unlisted {
		t.whole.ClassCounts = nil
	}
	e.Whole = &t.whole
	t.words.describe(e.Table)
}
