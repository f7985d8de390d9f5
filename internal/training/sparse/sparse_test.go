package sparse

import (
	"bytes"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
)

func valuesOf(t *testing.T, reader Reader, ids ...int32) []float32 {
	rows := Rows{IDs: ids, Values: make([]float32, len(ids)*reader.Table().Width)}
	require.NoError(t, reader.Lookup(rows))
	return rows.Values
}

// Checkpoints depend on these values. They were worked out in Python, from docs/formats.md.
func TestStartingValuesNeverChange(t *testing.T) {
	table := graph.Table{Name: "layers.0.weight", Rows: graph.MaxTableRows, Width: 2, Sigma: 0.5, Seed: 7}
	require.Equal(t, []float32{0.39698997, -0.1828358, 0.41348165, 0.82972515}, valuesOf(t, Empty(table), 0, graph.MaxTableRows-1))
}

func randomRows(random *rand.Rand, table graph.Table, share Share, count int) Rows {
	chosen := map[int32]bool{}
	for range count {
		chosen[int32(random.IntN(share.Before(table.Rows))*share.Shards+share.Shard)] = true
	}
	rows := Rows{IDs: slices.Sorted(maps.Keys(chosen))}
	for range len(rows.IDs) * table.Width {
		rows.Values = append(rows.Values, random.Float32())
	}
	return rows
}

func adagrad(gradient Rows) Update {
	return Update{Gradient: gradient, Rule: plan.Adagrad, Coefficients: plan.Coefficients{Scale: 1, Keep: 1, Rate: 0.1, Epsilon: 1e-10}}
}

func recordsOf(t *testing.T, reader Reader, vectors int) (all Rows) {
	require.NoError(t, EachPage(reader, vectors, func(page Rows) error {
		all.IDs = append(all.IDs, page.IDs...)
		all.Values = append(all.Values, page.Values...)
		return nil
	}))
	return all
}

func requireSameRows(t *testing.T, want, got Rows) {
	t.Helper()
	require.True(t, slices.Equal(want.IDs, got.IDs) && slices.Equal(want.Values, got.Values))
}

func TestASnapshotAndItsSpoolStayAsTheTableWas(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		table := graph.Table{Name: "t", Rows: 5 << random.IntN(16), Width: 1 + random.IntN(20), Sigma: 1, Seed: seed}
		share := Share{Shards: 1 + random.IntN(3)}
		share.Shard = random.IntN(share.Shards)
		memory := NewMemory(table, share, 2)
		require.True(t, memory.Update(adagrad(randomRows(random, table, share, 3000))))
		asked := randomRows(random, table, share, 3000).IDs
		wantValues := valuesOf(t, memory, asked...)
		want := recordsOf(t, memory, 2)
		require.Len(t, want.IDs, memory.Len())

		snapshot := memory.Keep()
		var undo Rows
		update := adagrad(randomRows(random, table, share, 3000))
		update.Undo = &undo
		require.True(t, memory.Update(update))
		undone := Rows{IDs: asked, Values: valuesOf(t, memory, asked...)}
		require.NotEqual(t, wantValues, undone.Values)
		undone.Overwrite(undo, table.Width)
		require.Equal(t, wantValues, undone.Values)

		dir := t.TempDir()
		spool, err := NewSpool(dir, table, 2)
		require.NoError(t, err)
		require.NoError(t, EachPage(snapshot, 2, spool.Append))
		for _, reader := range []Reader{snapshot, spool} {
			require.Equal(t, wantValues, valuesOf(t, reader, asked...))
			requireSameRows(t, want, recordsOf(t, reader, 2))
			for _, vectors := range []int{1, 3} {
				requireSameRows(t, recordsOf(t, snapshot, vectors), recordsOf(t, reader, vectors))
			}
		}

		kept := spool.Keep()
		spool.Release()
		require.Equal(t, wantValues, valuesOf(t, kept, asked...))
		kept.Release()
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Empty(t, left)
		memory.Release()
	}
}

func TestAFileThatIsNotAsWeWriteItIsRefused(t *testing.T) {
	table := graph.Table{Name: "t", Rows: 4, Width: 1}
	file := func(ids []int32, values ...float32) Reader {
		return NewFile(table, bytes.NewReader(floats.Bytes(floats.Words(ids))), bytes.NewReader(floats.Bytes(values)), len(ids), 1)
	}
	for want, reader := range map[string]Reader{
		"are not in order":      file([]int32{1, 1}, 0, 0),
		"holds a NaN":           file([]int32{1, 2}, 0, float32(math.NaN())),
		"reading the table t: ": file([]int32{1, 2}, 0),
	} {
		require.ErrorContains(t, EachPart(reader, func([]float32) error { return nil }), want)
	}
}

func TestAddAndJoinKeepTheOrderOfIDs(t *testing.T) {
	a := Rows{IDs: []int32{1, 4, 6}, Values: []float32{1, 4, 6}}
	var got Rows
	Add(&got, a, Rows{IDs: []int32{0, 4, 9}, Values: []float32{10, 40, 90}}, 1)
	require.Equal(t, Rows{IDs: []int32{0, 1, 4, 6, 9}, Values: []float32{10, 1, 44, 6, 90}}, got)
	Join(&got, []Rows{a, {}, {IDs: []int32{2, 7}, Values: []float32{2, 7}}}, 1)
	require.Equal(t, Rows{IDs: []int32{1, 2, 4, 6, 7}, Values: []float32{1, 2, 4, 6, 7}}, got)
}
