package cache

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

func TestTheShuffleDependsOnlyOnTheNumberOfRecords(t *testing.T) {
	const count = 1000
	order := func(recordSize, runBytes int, shuffled bool) (numbers []uint16) {
		scratch, err := newScratchFile(t.TempDir())
		require.NoError(t, err)
		defer scratch.discard()
		s := newSorter(scratch, recordSize, runBytes, shuffled)
		for i := range uint16(count) {
			record, err := s.next()
			require.NoError(t, err)
			binary.LittleEndian.PutUint16(record, i)
		}
		var out bytes.Buffer
		require.NoError(t, s.writeTo(t.Context(), &out, func(float64) {}))
		for record := range slices.Chunk(out.Bytes(), recordSize) {
			numbers = append(numbers, binary.LittleEndian.Uint16(record))
		}
		return numbers
	}
	want := order(2, 1<<20, true)
	require.False(t, slices.IsSorted(want))
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(want))), count)
	require.Equal(t, slices.Sorted(slices.Values(want)), order(2, 500, false))
	for _, runBytes := range []int{200, 2000, 3333} {
		require.Equal(t, want, order(4, runBytes, true))
	}
}

func TestCommonWordsOutliveRareOnes(t *testing.T) {
	table := []raw.Column{{Kind: schema.Category}}
	v := newVocabulary(table)
	v.limit = 500
	const rows = 40_000
	for i := range rows {
		word := fmt.Sprint("rare", i)
		if i%2 == 0 {
			word = fmt.Sprint("common", i/2%20)
		}
		v.add(&raw.Example{Values: []float64{raw.KeyOf(word)}, Words: []string{word}})
	}
	v.describe(table)
	words, tally := table[0].Words, table[0].Tally
	require.LessOrEqual(t, len(words), v.limit)
	require.Equal(t, rows/40, tally.Counts[slices.Index(words, "common7")])
	require.InEpsilon(t, rows/2+20, len(words)+tally.OtherWords, 0.1)
}

// byteFile is data with an example for each byte of a file.
type byteFile struct {
	path, cache string
	scans       atomic.Int32
	during      func() // It is called in the middle of a scan.
}

func newByteFile(t *testing.T) *byteFile {
	f := &byteFile{path: filepath.Join(t.TempDir(), "data"), cache: t.TempDir(), during: func() {}}
	require.NoError(t, os.WriteFile(f.path, []byte("abc"), 0o666))
	return f
}

func (f *byteFile) open(ctx context.Context) (string, error) {
	run := func(sink raw.Sink) (*raw.Examples, error) {
		f.scans.Add(1)
		e := &raw.Examples{Shape: []int{1}, Classes: []string{"x"}, Numbers: []float64{0}}
		_ = sink.Start(e)
		contents, err := os.ReadFile(f.path)
		for _, b := range contents {
			_ = sink.Add(&raw.Example{Values: []float64{float64(b)}})
		}
		f.during()
		return e, err
	}
	e, err := Streamer(f.cache, true)(ctx, raw.Scan{Name: f.path, Files: []string{f.path}, Run: run}, raw.Options{})
	if err != nil {
		return "", err
	}
	return string(slices.Sorted(slices.Values(e.Bytes))), nil
}

func TestACopyIsBuiltOnceUntilItOrItsDataChanges(t *testing.T) {
	f := newByteFile(t)
	opens := func(want string, scans int) {
		t.Helper()
		got, err := f.open(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.EqualValues(t, scans, f.scans.Load())
	}
	var together sync.WaitGroup
	for range 4 {
		together.Go(func() { _, _ = f.open(t.Context()) })
	}
	together.Wait()
	opens("abc", 1)

	require.NoError(t, os.WriteFile(f.path, []byte("abcd"), 0o666))
	opens("abcd", 2)
	copies, _ := filepath.Glob(filepath.Join(f.cache, "*.records"))
	require.Len(t, copies, 1)

	whole, err := os.ReadFile(copies[0])
	require.NoError(t, err)
	flipped := slices.Clone(whole)
	flipped[len(whole)-40] ^= 1
	wrongValue := slices.Clone(whole)
	wrongValue[bytes.IndexAny(whole, "abcd")] = 'z'
	for i, damaged := range [][]byte{nil, whole[:len(whole)/2], whole[1:], flipped, wrongValue} {
		require.NoError(t, os.WriteFile(copies[0], damaged, 0o666))
		opens("abcd", 3+i)
	}
}

func TestAFailedBuildLeavesNoCopy(t *testing.T) {
	f := newByteFile(t)
	f.during = func() { _ = os.WriteFile(f.path, []byte("longer"), 0o666) }
	_, err := f.open(t.Context())
	require.ErrorContains(t, err, "it changed while it was being read")

	ctx, cancel := context.WithCancel(t.Context())
	f.during = cancel
	_, err = f.open(ctx)
	require.ErrorIs(t, err, context.Canceled)
	left, _ := filepath.Glob(filepath.Join(f.cache, "*"))
	require.Len(t, left, 1)
	require.Equal(t, ".lock", filepath.Ext(left[0]))

	// An old copy that cannot be replaced is found before the data is read.
	require.NoError(t, os.MkdirAll(filepath.Join(strings.TrimSuffix(left[0], ".lock"), "occupied"), 0o777))
	_, err = f.open(t.Context())
	require.ErrorContains(t, err, "cannot write the cache in "+f.cache)
	require.EqualValues(t, 2, f.scans.Load())

	f.cache = filepath.Join(f.path, "folder")
	_, err = f.open(t.Context())
	require.ErrorContains(t, err, "cannot write the cache in "+f.cache)
	require.ErrorContains(t, err, "--stream-cache")
}

func TestBuildingRemovesOnlyTheCopiesThatNobodyOpens(t *testing.T) {
	used, unused, next := newByteFile(t), newByteFile(t), newByteFile(t)
	folder := used.cache
	open := func(files ...*byteFile) {
		for _, f := range files {
			f.cache = folder
			_, err := f.open(t.Context())
			require.NoError(t, err)
		}
	}
	open(used, unused)
	own := filepath.Join(folder, "my.records")
	require.NoError(t, os.WriteFile(own, nil, 0o666))
	all, _ := filepath.Glob(filepath.Join(folder, "*"))
	for _, path := range all {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-keptFor-time.Hour)))
	}
	open(used, next, used, unused)
	require.EqualValues(t, 1, used.scans.Load())
	require.EqualValues(t, 2, unused.scans.Load())
	require.FileExists(t, own)
}

func TestACopyOfPrivateDataIsPrivate(t *testing.T) {
	f := newByteFile(t)
	require.NoError(t, os.Chmod(f.path, 0o600))
	_, err := f.open(t.Context())
	require.NoError(t, err)
	copies, _ := filepath.Glob(filepath.Join(f.cache, "*.records"))
	info, err := os.Stat(copies[0])
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
}
