package parquet_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
)

// prepared returns all that training and the saved weights depend on.
func prepared(t *testing.T, path string) (schema string, examples []byte) {
	parts, err := datafile.Open(path)
	require.NoError(t, err)
	c, err := corpus.Load(t.Context(), parts, corpus.Options{Options: datafile.Options{Label: "kind"}})
	require.NoError(t, err)
	var written bytes.Buffer
	c.Train.WriteExamples(&written)
	return c.Train.Schema().Encode(), written.Bytes()
}

func TestParquetAsPandasAndSparkWriteItIsTheSameAsCSV(t *testing.T) {
	wantSchema, wantExamples := prepared(t, "testdata/table.csv")
	require.Contains(t, wantSchema, `"name":"moment","kind":"date"`)
	for _, name := range []string{"pandas.parquet", "nested.parquet", "spark"} {
		schema, examples := prepared(t, filepath.Join("testdata", name))
		require.Equal(t, wantSchema, schema, name)
		require.Equal(t, wantExamples, examples, name)
	}
}

func write[T any](t *testing.T, rows ...T) []byte {
	var file bytes.Buffer
	require.NoError(t, parquet.Write(&file, rows))
	return file.Bytes()
}

func TestATableWithNoFractionsIsDescribedAsItsCSVIs(t *testing.T) {
	type row struct {
		Count        float64
		Colour, Kind string
	}
	dir := datafiletest.Tree(t, map[string][]byte{
		"parquet": write(t, row{1, "red", "u"}, row{2, "blue", "v"}),
		"whole":   []byte("Count,Colour,Kind\n1,red,u\n2,blue,v\n"),
		"pandas":  []byte("Count,Colour,Kind\n1.0,red,u\n2.0,blue,v\n"),
	})
	want, _ := prepared(t, filepath.Join(dir, "parquet"))
	for _, name := range []string{"whole", "pandas"} {
		got, _ := prepared(t, filepath.Join(dir, name))
		require.Equal(t, want, got, name)
	}
}

func TestPartsAreMatchedByNameAndAFaultNamesItsPart(t *testing.T) {
	type first struct{ X, Label string }
	type swapped struct{ Label, X string }
	type other struct{ Y, Label string }
	many := make([]first, 1200)
	for i := range many {
		many[i] = first{"0.5", "a"}
	}
	read := func(second []byte) (*datafile.Examples, error) {
		dir := datafiletest.Tree(t, map[string][]byte{"0.parquet": write(t, many...), "1.parquet": second})
		return datafiletest.ReadPath(t, dir, datafile.Options{})
	}
	e, err := read(write(t, swapped{"b", "2"}))
	require.NoError(t, err)
	require.Equal(t, 2.0, e.At(1200))

	_, err = read(write(t, first{"1", "b"}, first{"oops", "b"}))
	require.ErrorContains(t, err, `1.parquet, row 2, column "X": "oops" is not a number`)
	_, err = read(write(t, other{"1", "b"}))
	require.ErrorContains(t, err, `1.parquet: it has no column "X"`)
}

func TestADamagedFileIsAnErrorAndNeverACrash(t *testing.T) {
	whole, err := os.ReadFile("testdata/pandas.parquet")
	require.NoError(t, err)
	_, err = datafiletest.ReadBytes(t, whole[:len(whole)/2], datafile.Options{})
	require.ErrorContains(t, err, "damaged or cut short")

	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		damaged := bytes.Clone(whole)
		damaged[4+random.IntN(len(whole)/2)] ^= 1 << random.IntN(8)
		e, err := datafiletest.ReadBytes(t, damaged, datafile.Options{Label: "kind"})
		if err == nil {
			require.Len(t, e.Labels, e.Len())
		}
	}
}
