package corpus

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile"
)

func load(t *testing.T, train, test string, o Options) (Corpus, error) {
	part := func(name, text string) datafile.Part {
		if text == "" {
			return nil
		}
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
		parts, err := datafile.Open(path)
		require.NoError(t, err)
		return parts.Train
	}
	return Load(t.Context(), datafile.Parts{Train: part("train", train), Test: part("test", test)}, o)
}

func holding(amount HoldOut) func(int) HoldOut { return func(int) HoldOut { return amount } }

// example returns the input and then the target.
func example(t *testing.T, s *Set, i int) []float32 {
	both := make([]float32, s.table.Width+s.schema.Outputs())
	require.NoError(t, s.Example(i, both[:s.table.Width], both[s.table.Width:]))
	return both
}

func TestFeaturesAreStandardisedByTheTrainingDataAlone(t *testing.T) {
	c, err := load(t, "label,time,same\nb,1700000001,7\na,1700000003,7\n", "same,time,label\n9,1700000005,B\nb", Options{})
	require.ErrorContains(t, err, "test: line 3")
	require.Nil(t, c.Train)
	c, err = load(t, "label,time,same\nno,1700000001,7\nYes,1700000003,7\n", "same,time,label\n9,1700000005,YES\n", Options{})
	require.NoError(t, err)
	require.Equal(t, []float32{-1, 0, 1, 0}, example(t, c.Train, 0))
	require.Equal(t, []float32{3, 2, 0, 1}, example(t, c.Test, 0))
	require.Nil(t, c.Train.AsTable())
}

func TestPixelsAreGuessedOrDeclared(t *testing.T) {
	for _, c := range []struct {
		row      string
		features Features
		input    []int
		pixels   bool
	}{
		{"0,51,255,0", "", []int{1, 2, 2}, true}, {"0,51,255,0", "numeric", []int{4}, false},
		{"0,51,256,0", "", []int{4}, false}, {"0,0.2,1,0", "", []int{4}, false}, {"0,0.2,1,0", "pixels", []int{1, 2, 2}, true},
		{"0,51,255", "", []int{3}, false}, {"0,51,255", "pixels", []int{3}, true},
	} {
		got, err := load(t, "a,"+c.row+"\nb,"+c.row, "", Options{Features: c.features})
		require.NoError(t, err, c)
		require.Equal(t, c.input, got.Train.Schema().Input, c)
		if require.Equal(t, c.pixels, got.Train.AsTable() != nil, c); c.pixels {
			require.Equal(t, []float32{0, 0.2, 1}, example(t, got.Train, 0)[:3], c)
		}
	}
	_, err := load(t, "a,0,0,0,0\nb,1,1,1,99", "a,0,0,0,300", Options{})
	require.ErrorContains(t, err, "test: example 1 has the value 300")
	_, err = load(t, "a,0,0,0,0\nb,1,1,1,1", "0,0,0,3", Options{})
	require.ErrorContains(t, err, "none for the label")
}

func TestClassesAreSortedAndTheirSpellingsMerged(t *testing.T) {
	c, err := load(t, "10,1\n9,1\n9.0,1\nCAT,1\nCat,1\nCat,1\na,1\nA,1\ncafe\u0301,1\ncafé,1\n", "cat,1\nzebra,1\n", Options{})
	require.NoError(t, err)
	require.Equal(t, []string{"9", "10", "A", "a", "café", "Cat", "zebra"}, c.Train.Schema().Classes)
	require.Equal(t, []int32{1, 0, 0, 5, 5, 5, 3, 2, 4, 4}, c.Train.table.Labels)

	c, err = load(t, "low,1\nhigh,2\n", "low.,1\n", Options{})
	require.NoError(t, err)
	require.Equal(t, []int32{1}, c.Test.table.Labels)

	_, err = load(t, "cat,1\ndog,2\n", "0,1\n1,2\n", Options{})
	require.ErrorContains(t, err, `has labels such as "0", and none that`)
	_, err = load(t, "cat,1\nCAT,2\n", "", Options{})
	require.ErrorContains(t, err, "nothing to tell apart")
}

func TestHeldOutExamplesComeFromAllOverAndAreNotTrainedOn(t *testing.T) {
	text := ""
	for i := range 200 {
		text += fmt.Sprintf("%d,%d\n", i/50, i)
	}
	c, err := load(t, text, "", Options{Validation: holding(HoldOut{Count: 40})})
	require.NoError(t, err)
	require.Equal(t, []int{160, 40}, []int{c.Train.Len(), c.Validation.Len()})
	require.Equal(t, []int32{0, 1, 2, 3}, slices.Compact(slices.Clone(c.Validation.table.Labels)))
	seen, sum := map[uint8]bool{}, 0.0
	for _, s := range []*Set{c.Train, c.Validation} {
		for i, value := range s.examples.Bytes {
			require.EqualValues(t, value/50, s.table.Labels[i])
			if seen[value] = true; s == c.Train {
				sum += float64(value)
			}
		}
	}
	require.Len(t, seen, 200)
	require.InDelta(t, sum/160, c.Train.Schema().Mean[0], 1e-9)

	_, err = load(t, text, "", Options{Validation: holding(HoldOut{Count: 200})})
	require.ErrorContains(t, err, "too few to hold out 200")
}
