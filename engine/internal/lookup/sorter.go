package lookup

import "math/bits"

// A sorter finds the distinct values among some ids, with a radix sort.
type sorter struct {
	ids      []int32 // The caller fills these in.
	distinct []int32 // These are in increasing order.
	places   []int32 // This has each id's index in distinct.

	// A key has an id in its high half, and that id's index in its low half.
	keys, spare []uint64
	// The sort makes one pass for each digit of the ids.
	digits, digitBits int
	starts            []int32
}

// maxDigitBits keeps a pass's counts in the nearest cache.
const maxDigitBits = 12

// newSorter is for that many ids, which are from 0 up to limit.
func newSorter(count, limit int) sorter {
	idBits := max(1, bits.Len(uint(limit-1)))
	// A few ids are not worth many counts.
	mostBits := min(maxDigitBits, max(4, bits.Len(uint(count))))
	digits := (idBits + mostBits - 1) / mostBits
	digitBits := (idBits + digits - 1) / digits
	return sorter{
		ids:       make([]int32, count),
		distinct:  make([]int32, 0, count),
		places:    make([]int32, count),
		keys:      make([]uint64, count),
		spare:     make([]uint64, count),
		digits:    digits,
		digitBits: digitBits,
		starts:    make([]int32, 1<<digitBits),
	}
}

func (s *sorter) sort() {
	for i, id := range s.ids {
		s.keys[i] = uint64(id)<<32 | uint64(i)
	}
	for digit := range s.digits {
		s.sortByDigit(uint(32 + digit*s.digitBits))
	}

	// Whether an id is new is hard to predict, so this loop has no branch that depends on it.
	distinct := s.distinct[:len(s.ids)]
	place := int32(-1)
	last := int32(-1)
	for _, key := range s.keys {
		id := int32(key >> 32)
		isNew := int32(uint32(last-id) >> 31) // It is 1 if id is above last.
		place += isNew
		last = id
		distinct[place] = id
		s.places[uint32(key)] = place
	}
	s.distinct = distinct[:place+1]
}

// sortByDigit keeps the order of keys that have the same digit at that bit.
func (s *sorter) sortByDigit(shift uint) {
	starts, keys, sorted := s.starts, s.keys, s.spare
	mask := uint64(len(starts) - 1)
	shift &= 63 // This spares each shift a check.
	clear(starts)
	for _, key := range keys {
		starts[key>>shift&mask]++
	}
	total := int32(0)
	for digit, count := range starts {
		starts[digit] = total
		total += count
	}
	for _, key := range keys {
		next := &starts[key>>shift&mask]
		sorted[*next] = key
		*next++
	}
	s.keys, s.spare = sorted, keys
}
