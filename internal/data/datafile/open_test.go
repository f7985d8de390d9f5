package datafile_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
	"github.com/trainer/trainer/internal/data/datafile/numpy"
	"github.com/trainer/trainer/internal/support/testprocess"
)

var twelve = datafiletest.Twelve

func TestAClaimOrAnExpansionIsRefusedWithoutAllocatingForIt(t *testing.T) {
	testprocess.Heavy(t)
	if testing.Short() {
		t.Skip("skipped by -short")
	}
	noise := make([]uint8, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	repeated := func(head []byte, unit string) []byte { // a gzip file may have many members
		return slices.Concat(datafiletest.Gzip(head), bytes.Repeat(datafiletest.Gzip(bytes.Repeat([]byte(unit), 1<<22/len(unit))), 250))
	}
	for _, c := range []struct {
		file    []byte
		message string
		mib     uint64 // garbage included
	}{
		{datafiletest.IDX(8, twelve, 1<<30, 28, 28), "truncated: its header claims", 1},
		{datafiletest.Gzip(datafiletest.IDX(8, noise, 250, 1000, 1000)), "truncated", 16},
		{repeated(datafiletest.IDX(8, []uint8{}, 1000, 1024, 1024), "\x00"), "expands past the limit", 1},
		{datafiletest.NPY("|u1", "False", "(4611686018427387904, 4)", twelve), "truncated: its header claims", 1},
		{datafiletest.NPY("|u1", "False", "(-1, -12)", twelve), "no examples", 1},
		{[]byte(numpy.Magic + "\x02\x00\xff\xff\xff\xff{'descr'"), "damaged", 1},
		{datafiletest.NPZ(map[string][]byte{"x.npy": datafiletest.NPY("<f8", "False", "(1000000000, 784)", twelve)}), "truncated: its header claims", 1},
		{repeated([]byte("1,2\n"), "1"), "a row is over the limit", 300},
		{repeated([]byte("1,2\n"), "\n"), "a row is over the limit", 16},
	} {
		var err error
		used := datafiletest.Allocated(func() { _, err = datafiletest.ReadBytes(t, c.file, datafile.Options{Unlabelled: true}) })
		require.ErrorContains(t, err, c.message)
		require.Less(t, used, c.mib<<20, c.message)
	}
	path := filepath.Join(datafiletest.Tree(t, map[string][]byte{"rows": repeated(nil, "0,0,0,"+strings.Repeat("0", 8)+"\n")}), "rows")
	_, err := datafiletest.ReadPath(t, path, datafile.Options{})
	require.ErrorContains(t, err, "expands past the limit")
	require.NoError(t, os.Truncate(path, 100<<20))
	_, err = datafiletest.ReadPath(t, path, datafile.Options{})
	require.ErrorContains(t, err, "over the limit of 16 GiB")
}
