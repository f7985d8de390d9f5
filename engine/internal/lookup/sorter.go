package lookup

import "math/bits"

// A sorter finds the distinct values among some ids, with a radix sort.
type sorter struct {
	ids      []int32 // The caller fills these in.
	distinct []int32 // These are in increasing order.
	places   []int32 // This has each id's index in distinct.

	// A key has an id in its high half, and that id's index in its low half.
	keys, spare []uint64
	// The sort makes one pass for each byte that an id can have. counts says how many ids have
	// each value of each byte.
	bytes  int
	counts [4][256]int32
}

// newSorter is for that many ids, which are from 0 up to limit.
func newSorter(count, limit int) sorter {
	return sorter{
		ids:      make([]int32, count),
		distinct: make([]int32, 0, count),
		places:   make([]int32, count),
		keys:     make([]uint64, count),
		spare:    make([]uint64, count),
		bytes:    (bits.Len(uint(limit-1)) + 7) / 8,
	}
}

func (s *sorter) sort() {
	clear(s.counts[:])
	keys := s.keys[:len(s.ids)]
	for i, id := range s.ids {
		keys[i] = uint64(id)<<32 | uint64(i)
		s.counts[0][uint8(id)]++
		s.counts[1][uint8(id>>8)]++
		s.counts[2][uint8(id>>16)]++
		s.counts[3][uint8(id>>24)]++
	}
	for i := range s.bytes {
		s.sortByByte(i)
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

// sortByByte keeps the order of keys whose ids have the same value in that byte.
func (s *sorter) sortByByte(index int) {
	starts := &s.counts[index]
	total := int32(0)
	for value, count := range starts {
		starts[value] = total
		total += count
	}
	shift := uint(32+8*index) & 63 // The mask spares each shift a check.
	keys, sorted := s.keys, s.spare
	for _, key := range keys {
		value := uint8(key >> shift)
		place := starts[value]
		starts[value] = place + 1
		sorted[place] = key
	}
	s.keys, s.spare = sorted, keys
}
