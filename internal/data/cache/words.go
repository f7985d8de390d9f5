package cache

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

const (
	// maxWords is how many are counted at once, in all the columns together.
	maxWords = 500_000
	// maxIDs takes its place where every word needs an id, and so none may be forgotten.
	maxIDs = 2_000_000
	// bytesForAWord makes a long text count for several words.
	bytesForAWord = 64
)

// A vocabulary counts the words of a table's categories, in bounded memory. The counts are
// exact until there are too many words. From then on, the rarer words of the column that has
// the most are forgotten each time that the room runs out.
type vocabulary struct {
	columns []*wordCounts
	limit   int
}

// wordCounts are those of one column, by each word's key.
type wordCounts struct {
	column, at int // in the table, and among an example's values
	counts     map[uint64]int
	words      map[uint64]string
	size       int // in words

	forgottenCells int
	distinct       distinctCounter
}

func newVocabulary(table []raw.Column) vocabulary {
	v := vocabulary{limit: maxWords}
	for i, column := range table {
		if column.Kind != schema.Category || column.Hash != nil {
			continue
		}
		v.columns = append(v.columns, &wordCounts{column: i, at: column.At, counts: map[uint64]int{}, words: map[uint64]string{}})
		if column.IDOnly {
			v.limit = maxIDs
		}
	}
	return v
}

func (v vocabulary) add(e *raw.Example) {
	size := 0
	for _, c := range v.columns {
		c.add(uint64(e.Values[c.at]), e.Words[c.at])
		size += c.size
	}
	if size > v.limit {
		largest := slices.MaxFunc(v.columns, func(a, b *wordCounts) int { return cmp.Compare(a.size, b.size) })
		largest.forgetRarest()
	}
}

func sizeOf(word string) int { return 1 + len(word)/bytesForAWord }

func (c *wordCounts) add(key uint64, word string) {
	before := len(c.counts)
	c.counts[key]++
	if len(c.counts) > before {
		// The copy keeps the map from holding on to the whole row that the word is part of.
		c.words[key] = strings.Clone(word)
		c.size += sizeOf(word)
		c.distinct.add(key)
	}
}

// forgetRarest forgets at least half of the words. It makes new maps, since a map never shrinks.
func (c *wordCounts) forgetRarest() {
	sorted := slices.Sorted(maps.Values(c.counts))
	median := sorted[len(sorted)/2]
	counts, words := c.counts, c.words
	c.counts = map[uint64]int{}
	c.words = map[uint64]string{}
	c.size = 0
	for key, count := range counts {
		if count <= median {
			c.forgottenCells += count
			continue
		}
		c.counts[key] = count
		c.words[key] = words[key]
		c.size += sizeOf(words[key])
	}
}

// describe gives each column its words.
func (v vocabulary) describe(table []raw.Column) {
	for _, c := range v.columns {
		column := &table[c.column]
		column.Tally = &raw.WordTally{OtherCells: c.forgottenCells}
		for _, key := range slices.Sorted(maps.Keys(c.counts)) {
			column.Words = append(column.Words, c.words[key])
			column.Tally.Counts = append(column.Tally.Counts, c.counts[key])
		}
		if c.forgottenCells > 0 {
			column.Tally.OtherWords = max(1, c.distinct.estimate()-len(c.counts))
		}
	}
}

// A distinctCounter estimates how many different keys it has been given, to within a few
// percent. It keeps only those that end in some number of zero bits.
type distinctCounter struct {
	keys map[uint64]bool
	mask uint64 // It has the bits that must be zero.
}

func (d *distinctCounter) add(key uint64) {
	const maxKeys = 2048
	if key&d.mask != 0 {
		return
	}
	if d.keys == nil {
		d.keys = map[uint64]bool{}
	}
	d.keys[key] = true
	if len(d.keys) > maxKeys {
		d.mask = d.mask<<1 | 1
		maps.DeleteFunc(d.keys, func(key uint64, _ bool) bool { return key&d.mask != 0 })
	}
}

func (d *distinctCounter) estimate() int { return len(d.keys) * int(d.mask+1) }
