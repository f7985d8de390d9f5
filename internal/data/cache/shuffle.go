package cache

import (
	"bufio"
	"cmp"
	"container/heap"
	"context"
	"encoding/binary"
	"io"
	"os"
	"slices"
)

const (
	// runBytes is how much is sorted in memory at once, and the most that merging reads ahead in all.
	runBytes = 32 << 20
	// minReadBytes keeps the merging of very many runs from doing nothing but seek.
	minReadBytes = 16 << 10
	writeBytes   = 256 << 10
	keyBytes     = 8
)

// A sorter shuffles more records than memory holds, by an external merge sort on a hash of each
// record's number. The order depends on nothing else, so every machine gets the same one.
//
// It sorts a run of records at a time, and writes each run to a scratch file, in which every
// record follows its key. At the end it merges the runs.
type sorter struct {
	scratch    *scratchFile
	recordSize int
	runLength  int // in records
	shuffled   bool

	count   int     // of all the records
	records []byte  // of the run that is being gathered
	entries []entry // one for each of those
}

type entry struct {
	key   uint64
	place int // in records
}

func newSorter(scratch *scratchFile, recordSize, runBytes int, shuffled bool) *sorter {
	const entryBytes = 16
	runLength := max(1, runBytes/(recordSize+entryBytes))
	return &sorter{scratch: scratch, recordSize: recordSize, runLength: runLength, shuffled: shuffled}
}

// next returns the room for one more record, which the caller must fill at once.
func (s *sorter) next() ([]byte, error) {
	if len(s.entries) == s.runLength {
		if err := s.writeRun(); err != nil {
			return nil, err
		}
	}
	key := uint64(s.count)
	if s.shuffled {
		key = mix(key)
	}
	if len(s.entries) == cap(s.entries) {
		s.grow()
	}
	place := len(s.entries) * s.recordSize
	s.entries = append(s.entries, entry{key: key, place: place})
	s.count++
	return s.records[place:][:s.recordSize], nil
}

// grow makes room for a whole run in two steps, since small data needs only the first.
func (s *sorter) grow() {
	length := s.runLength
	if s.count == 0 {
		length = max(1, length/32)
	}
	s.entries = append(make([]entry, 0, length), s.entries...)
	s.records = append(make([]byte, 0, length*s.recordSize), s.records...)[:length*s.recordSize]
}

// mix is one step of SplitMix64. No two numbers give the same result.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// offsetOf returns where the scratch file has the record with that many before it.
func (s *sorter) offsetOf(records int) int64 { return int64(records) * int64(keyBytes+s.recordSize) }

func (s *sorter) writeRun() error {
	slices.SortFunc(s.entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	out := bufio.NewWriterSize(io.NewOffsetWriter(s.scratch, s.offsetOf(s.count-len(s.entries))), writeBytes)
	key := make([]byte, keyBytes)
	for _, e := range s.entries {
		binary.LittleEndian.PutUint64(key, e.key)
		// The writer keeps its first error.
		_, _ = out.Write(key)
		_, _ = out.Write(s.records[e.place:][:s.recordSize])
	}
	s.entries = s.entries[:0]
	return out.Flush()
}

// writeTo writes all the records, in the order of their keys. The sorter takes no more after that.
func (s *sorter) writeTo(ctx context.Context, w io.Writer, report func(done float64)) error {
	if err := s.writeRun(); err != nil {
		return err
	}
	s.records = nil
	s.entries = nil
	runs, err := s.openRuns()
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, writeBytes)
	reportEvery := max(1, s.runLength/32)
	for written := range s.count {
		if written%reportEvery == 0 {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			report(float64(written) / float64(s.count))
		}
		if _, err := out.Write(runs[0].current[keyBytes:]); err != nil {
			return err
		}
		switch err := runs[0].advance(); err {
		case nil:
			heap.Fix(&runs, 0)
		case io.EOF:
			heap.Pop(&runs)
		default:
			return err
		}
	}
	return out.Flush()
}

func (s *sorter) openRuns() (runHeap, error) {
	var runs runHeap
	readBytes := max(minReadBytes, runBytes/(32+s.count/s.runLength))
	for first := 0; first < s.count; first += s.runLength {
		length := min(s.runLength, s.count-first)
		section := io.NewSectionReader(s.scratch, s.offsetOf(first), s.offsetOf(length))
		r := &run{rest: bufio.NewReaderSize(section, readBytes), current: make([]byte, keyBytes+s.recordSize)}
		if err := r.advance(); err != nil {
			return nil, err
		}
		runs = append(runs, r)
	}
	heap.Init(&runs)
	return runs, nil
}

// A run is a sorted part of the scratch file that is being merged.
type run struct {
	key     uint64
	current []byte // the key and the record
	rest    *bufio.Reader
}

// advance reads the next record, or returns io.EOF.
func (r *run) advance() error {
	_, err := io.ReadFull(r.rest, r.current)
	r.key = binary.LittleEndian.Uint64(r.current)
	return err
}

// A runHeap has the run with the lowest key first.
type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return h[i].key < h[j].key }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// A scratchFile is needed only while a copy is built.
type scratchFile struct{ *os.File }

func newScratchFile(folder string) (*scratchFile, error) {
	file, err := os.CreateTemp(folder, "*.scratch")
	if err != nil {
		return nil, err
	}
	// With no name, its space comes back even if the process is killed. Windows refuses this.
	_ = os.Remove(file.Name())
	return &scratchFile{file}, nil
}

func (f *scratchFile) discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}
