package corpus

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/support/testprocess"
)

func writeTable(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "table.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

// loadStream trains and tests on one file.
func loadStream(t *testing.T, path string, withTest bool, o Options) (Corpus, error) {
	parts, err := datafile.OpenStream(path)
	require.NoError(t, err)
	if withTest {
		parts.Test = parts.Train
	}
	o.Streaming = &Streaming{Cache: filepath.Join(filepath.Dir(path), "cache")}
	return Load(t.Context(), parts, o)
}

// contentsOf returns each example's inputs, ids and target, as text.
func contentsOf(t *testing.T, s *Set) (examples []string) {
	embedded, _ := s.schema.Table.Embedding()
	for i := range s.Len() {
		input, ids, target := make([]float32, s.table.Width), make([]int32, embedded), make([]float32, s.schema.Outputs())
		if s.Streamed() {
			require.NoError(t, s.ReadBatch([]int32{int32(i)}, input, ids, target))
		} else {
			s.Inputs(i, input, ids)
			s.Target(i, target)
		}
		examples = append(examples, fmt.Sprintf("%.4f %v %.4f", input, ids, target))
	}
	return examples
}

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }

func TestAStreamedTableGivesTheExamplesThatMemoryDoes(t *testing.T) {
	mixed := rows("n,shop,colour,day,price,share,code,label", 300, func(i int) string {
		colour := []string{"Red", "red ", "blue", "", "N/A", "green."}[i%6]
		price := []string{`"$1,200.50"`, "$3", "", "$17.25"}[i%4]
		return fmt.Sprintf("%d,s%d,%s,%d/%d/2024,%s,%d%%,%02d,%s", i, i%97, colour, 1+i%28, 1+i%12, price, i%50, i%9,
			[]string{"a", "b", "b", "c", "?"}[i%5])
	})
	for name, c := range map[string]struct {
		text string
		o    Options
	}{
		"mixed":    {text: mixed},
		"binned":   {text: mixed, o: Options{Features: Binned, ClassWeights: &ClassWeights{Balanced: true}}},
		"ids":      {text: mixed, o: Options{Options: raw.Options{IDs: true, Ignore: []string{"day"}}}},
		"hashed":   {text: mixed, o: Options{Options: raw.Options{HashBuckets: 1000, Categorical: []string{"code"}}}},
		"plain":    {text: rows("3,1.5,-2", 50, func(i int) string { return fmt.Sprintf("%d,%d.125,%de-1", i%3, i%7, i*i) })},
		"pixels":   {text: rows("1,0,0,0,1", 50, func(i int) string { return fmt.Sprintf("%d,%d,0,%d,200", i%2, i%7, 5*i) })},
		"fraction": {text: "a,0,1,0,1\nb,0.2,0,0.5,1\n", o: Options{Features: Pixels}},
		"regression": {text: rows("x;label\n2,5;90.000.000,0", 200, func(i int) string {
			return fmt.Sprintf("%d,25;1.%03d,5", i%13, i)
		})},
	} {
		t.Run(name, func(t *testing.T) {
			want, err := load(t, c.text, c.text, c.o)
			require.NoError(t, err)
			path := writeTable(t, c.text)
			got, err := loadStream(t, path, true, c.o)
			require.NoError(t, err)
			require.Equal(t, want.Train.schema.Table, got.Train.schema.Table)
			require.Equal(t, want.Train.schema.Classes, got.Train.schema.Classes)
			require.Equal(t, contentsOf(t, want.Test), contentsOf(t, got.Test))
			require.Equal(t, sorted(contentsOf(t, want.Train)), sorted(contentsOf(t, got.Train)))

			// A job that resumes finds its copy. On a machine that has none, it makes one with the same examples.
			o, log := logged(c.o)
			o.Saved = &Saved{Schema: got.Train.schema, Resumed: true}
			for _, place := range []string{path, writeTable(t, c.text)} {
				resumed, err := loadStream(t, place, true, o)
				require.NoError(t, err)
				require.Equal(t, place != path, strings.Contains(log.String(), "building the cache"), log)
				require.Equal(t, contentsOf(t, got.Train), contentsOf(t, resumed.Train))
				var before, after strings.Builder
				got.Train.WriteExamples(&before)
				resumed.Train.WriteExamples(&after)
				require.Equal(t, before.String(), after.String())
			}
		})
	}
}

// largeTable has far more rows than its columns are settled from. It is wide, so that it needs
// few. odd has whole rows by their line.
func largeTable(odd map[int]string) string {
	padding := strings.Repeat(",0", 1000)
	return rows("label,row,size,code,flag,colour"+strings.Repeat(",p", 1000), 1500, func(i int) string {
		if row, ok := odd[i+2]; ok {
			return row + padding
		}
		return fmt.Sprintf("%d,%d,%d,%d,0,c%d", i/500, i, i%100, i%5, i%3) + padding
	})
}

func TestWhatOneRowShowsIsNotMissed(t *testing.T) {
	testprocess.Heavy(t)
	o, log := logged(Options{})
	c, err := loadStream(t, writeTable(t, largeTable(map[int]string{
		701: "9,699,5,1,0,c1", 702: "1,700,,1,0,c1", 703: "1,701,5,other,0,c1", 704: "1,702,5,1,0.5,rare", 705: ",703,5,1,0,c1",
	})), false, o)
	require.NoError(t, err)
	s := c.Train.schema
	require.Equal(t, 1499, c.Train.Len())
	require.Regexp(t, `no label.*rows=1 first="line 705"`, log.String())
	require.Equal(t, []string{"0", "1", "2", "9"}, s.Classes)
	require.Equal(t, schema.Skipped, s.Table[0].Kind)
	require.True(t, s.Table[1].Marked)
	require.Equal(t, []string{"0", "1", "2", "3", "4", "other"}, s.Table[2].Categories)
	require.Equal(t, schema.Number, s.Table[3].Kind)
	require.Equal(t, []string{"c0", "c1", "c2", "rare"}, s.Table[4].Categories)

	_, err = loadStream(t, writeTable(t, largeTable(map[int]string{1203: "2,1201,1O,1,0,c1"})), false, Options{})
	require.ErrorContains(t, err, `table.csv: line 1203, column "size": "1O" is not a number; mend the cell`)
}

func TestOneFractionMakesAStreamedColumnNumbersAndNotIDs(t *testing.T) {
	testprocess.Heavy(t)
	// Some of these rows are outside the sample.
	path := writeTable(t, largeTable(map[int]string{701: "1,699,5.5,1,0,c1", 702: "1,700,5,1.5,0,c1", 703: "1,701,5,1,0.5,c1"}))
	c, err := loadStream(t, path, false, Options{Options: raw.Options{HashBuckets: 100}})
	require.NoError(t, err)
	for _, column := range c.Train.schema.Table[1:4] {
		require.Equal(t, schema.Number, column.Kind, column.Name)
	}
}

func TestAStreamHoldsOutARandomPartAndMixesItsClasses(t *testing.T) {
	const count, classes = 8000, 100
	text := rows("label,x", count, func(i int) string { return fmt.Sprintf("%d,%d.5", i*classes/count, i) })
	c, err := loadStream(t, writeTable(t, text), false, Options{Validation: holding(HoldOut{Share: 0.25})})
	require.NoError(t, err)
	require.Equal(t, []int{6000, 2000}, []int{c.Train.Len(), c.Validation.Len()})

	seen := map[float32]bool{}
	for _, set := range []*Set{c.Train, c.Validation} {
		counts := make([]int, classes)
		for i := range set.Len() {
			both := example(t, set, i)
			seen[both[0]] = true
			counts[slices.Index(both[1:], 1)]++
			if i == 1500 {
				require.Positive(t, slices.Min(counts), "the first examples lack a class")
			}
		}
		require.Equal(t, counts, set.classCounts())
	}
	require.Len(t, seen, count)
}

func TestAStreamMayHaveAnyNumberOfDifferentQuantities(t *testing.T) {
	testprocess.Heavy(t)
	random := rand.New(rand.NewPCG(1, 1))
	var labels []float64
	text := rows("label,x", 2*raw.MaxClasses+5000, func(i int) string {
		labels = append(labels, 100+random.NormFloat64())
		return fmt.Sprint(labels[i], ",", i%7)
	})
	path := writeTable(t, text)
	c, err := loadStream(t, path, true, Options{})
	require.NoError(t, err)
	target := c.Train.schema.Target
	require.InDelta(t, 100, target.Mean, 0.05)
	require.InDelta(t, 1, target.Scale, 0.05)
	for i, label := range labels {
		if got := target.Restore(example(t, c.Test, i)[1]); math.Abs(got-label) > 1e-5 {
			t.Fatalf("example %d has the label %v, not %v", i, got, label)
		}
	}
	_, err = loadStream(t, writeTable(t, text+"\n1,1\n1,1"), false, Options{Options: raw.Options{Task: raw.Classify}})
	require.ErrorContains(t, err, "more than the limit of 10000 different labels")
}

func TestDamageToACacheThatIsInUseIsAnError(t *testing.T) {
	text := rows("x,label", 50, func(i int) string { return fmt.Sprintf("%d.5,%d", i, i%2) })
	c, err := loadStream(t, writeTable(t, text), false, Options{})
	require.NoError(t, err)
	records := c.Train.stream.records
	sound, err := os.ReadFile(records.Path)
	require.NoError(t, err)
	for at := range records.Size() {
		damaged := slices.Clone(sound)
		damaged[7*records.Size()+at] ^= 1
		require.NoError(t, os.WriteFile(records.Path, damaged, 0o666))
		err := c.Train.ReadBatch([]int32{6, 7}, make([]float32, 2), nil, make([]float32, 4))
		require.ErrorContains(t, err, records.Path+" is damaged; delete it")
	}
}
