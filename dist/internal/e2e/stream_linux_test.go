package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// sortedTable has enough rows to be read in blocks.
func sortedTable(t *testing.T) string {
	random := rand.New(rand.NewPCG(1, 2))
	text := []byte("label,shop,size\n")
	for i := range 13_000 {
		text = fmt.Appendf(text, "%d,s%d,%.3f\n", i/6500, i%80, float64(i/6500)+random.NormFloat64())
	}
	path := scratch(t, "table.csv")
	require.NoError(t, os.WriteFile(path, text, 0o666))
	return path
}

func TestAStreamedJobSurvivesTheDeathOfEveryKindOfNode(t *testing.T) {
	t.Parallel()
	table := sortedTable(t)
	inMemory := "--cuda -1 --threads 1 --log-every 1 --hidden 8 --optimizer adam --replicas 2 --steps 150 --train " + table
	job := inMemory + " --stream --validation-size 500 --stream-cache " + scratch(t, "cache")
	saved, folder := scratch(t, "weights"), scratch(t, "checkpoints")

	c := newCluster(t, 2, 2)
	victims := []**process{&c.workers[1], &c.workers[0], &c.ps[1]}
	var traps []*trap
	for _, batch := range []int64{50, 130, 210} {
		traps = append(traps, c.trap(pushed(0, -1, batch)))
	}
	c.train(job, "--checkpoint-steps 20 --checkpoint-dir", folder, "--save", saved)
	first := []*process{c.workers[0], c.workers[1]}
	for i, victim := range victims {
		c.killAt(traps[i], victim)
	}
	c.exits(0)
	requireSameFile(t, alone(t, job), saved)

	builds := 0
	for _, worker := range append(first, c.workers...) {
		builds += strings.Count(worker.stderr.String(), "building the cache")
	}
	require.Equal(t, 1, builds)

	start(t, inMemory, "--validation-size 500 --checkpoint-dir", folder).fails(1, "the data differs.*with --stream in blocks of 3")
	// One changed cell is found, though the file keeps its size and its time.
	info, err := os.Stat(table)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(table, bytes.Replace(read(t, table), []byte("s79"), []byte("s78"), 1), 0o666))
	require.NoError(t, os.Chtimes(table, info.ModTime(), info.ModTime()))
	start(t, job, "--checkpoint-dir", folder).fails(1, "data differs")
}

func TestACacheThatFillsTheDiskIsNamedAndRemoved(t *testing.T) {
	t.Parallel()
	cache := scratch(t, "cache")
	job := "--cuda -1 --steps 1 --stream --stream-cache " + cache + " --train " + sortedTable(t)
	// A limit on file size makes writes fail part way, as a full disk does.
	startUnder(t, "-f 8", job).fails(1, "cannot write the cache in "+cache+".*make room there")
	left, err := os.ReadDir(cache)
	require.NoError(t, err)
	require.Len(t, left, 1, "only the lock is left")
}

func TestATableTooLargeForMemoryIsRefusedFromItsFirstRows(t *testing.T) {
	if settings["-race"] == "true" {
		t.Skip("the race detector cannot start under this limit")
	}
	t.Parallel()
	// Only the start of the file is written. Reading the zeros after it would give another error.
	path := scratch(t, "table.csv")
	require.NoError(t, os.WriteFile(path, bytes.Repeat([]byte("1"+strings.Repeat(",0.5", 20)+"\n"), 50_000), 0o666))
	require.NoError(t, os.Truncate(path, 4<<30))
	startUnder(t, "-d 1000000", "--cuda -1 --train", path).fails(1, "too big for memory.*--stream")
}
