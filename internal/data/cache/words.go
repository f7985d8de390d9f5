package cache

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

const (
	// maxWords is how many are counted at once, in all the columns together.
	maxWords = 500_000
	// maxIDs takes its place where every word needs an id, and so none may be forgotten.
	maxIDs = 2_000_000
	// bytesForAWord makes long texts count for more words than they are.
	bytesForAWord = 32
)

// A vocabulary counts the words of a table's categories, in bounded memory. The counts are
// exact until there are too many words. From then on, the rarer words of the column that has
// the most are forgotten each time that the room runs out.
type vocabulary struct {
	columns []*wordCounts
	limit   int
}

// wordCounts are those of one column. They hold no pointer for each word, which the garbage
// collector would have to follow time and again.
type wordCounts struct {
	column, at int              // in the table, and among an example's values
	indexOf    map[uint64]int32 // into words, by key
	words      []word
	text       []byte // has the words end to end

	forgottenCells int
	distinct       distinctCounter
}

type word struct {
	key        uint64
	count      int
	start, end int32 // in the text
}

func newVocabulary(table []raw.Column) vocabulary {
	v := vocabulary{limit: maxWords}
	for i, column := range table {
		if column.Kind != schema.Category || column.Hash != nil {
			continue
		}
		v.columns = append(v.columns, &wordCounts{column: i, at: column.At, indexOf: map[uint64]int32{}})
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
		size += c.size()
	}
	if size > v.limit {
		largest := slices.MaxFunc(v.columns, func(a, b *wordCounts) int { return cmp.Compare(a.size(), b.size()) })
		largest.forgetRarest()
	}
}

// size is in words.
func (c *wordCounts) size() int { return max(len(c.words), len(c.text)/bytesForAWord) }

func (c *wordCounts) add(key uint64, text string) {
	if index, known := c.indexOf[key]; known {
		c.words[index].count++
		return
	}
	c.list(key, 1, text)
	c.distinct.add(key)
}

func (c *wordCounts) list(key uint64, count int, text string) {
	c.indexOf[key] = int32(len(c.words))
	c.words = append(c.words, word{key: key, count: count, start: int32(len(c.text)), end: int32(len(c.text) + len(text))})
	c.text = append(c.text, text...)
}

// forgetRarest forgets at least half of the words. It makes new lists, so that the room
// of the old ones can go to another column.
func (c *wordCounts) forgetRarest() {
	counts := make([]int, len(c.words))
	for i, w := range c.words {
		counts[i] = w.count
	}
	slices.Sort(counts)
	median := counts[len(counts)/2]

	words, text := c.words, string(c.text)
	c.indexOf = make(map[uint64]int32, len(words)/2)
	c.words = make([]word, 0, len(words)/2)
	c.text = nil
	for _, w := range words {
		if w.count > median {
			c.list(w.key, w.count, text[w.start:w.end])
		} else {
			c.forgottenCells += w.count
		}
	}
}

// describe gives each column its words.
func (v vocabulary) describe(table []raw.Column) {
	for _, c := range v.columns {
		column := &table[c.column]
		column.Tally = &raw.WordTally{OtherCells: c.forgottenCells}
		text := string(c.text)
		for _, w := range c.words {
			column.Words = append(column.Words, text[w.start:w.end])
			column.Tally.Counts = append(column.Tally.Counts, w.count)
		}
		if c.forgottenCells > 0 {
			column.Tally.OtherWords = max(1, c.distinct.estimate()-len(c.words))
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
