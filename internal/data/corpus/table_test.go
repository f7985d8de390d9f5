package corpus

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

func rows(header string, count int, row func(i int) string) string {
	lines := []string{header}
	for i := range count {
		lines = append(lines, row(i))
	}
	return strings.Join(lines, "\n")
}

func logged(o Options) (Options, *strings.Builder) {
	log := new(strings.Builder)
	o.Log = slog.New(slog.NewTextHandler(log, nil))
	return o, log
}

func TestEachKindOfColumnBecomesItsInputs(t *testing.T) {
	train := "size,colour,day,same,label\n1,red,2024-01-01,x,a\n2,blue,2024-01-08,x,b\n3,red,2024-03-04,x,a\n,,,x,b\n"
	test := "colour,label,extra,day,size\nRED,a,?,2024-03-04,3\ngreen,b,?,,1e30\n"
	o, log := logged(Options{})
	c, err := load(t, train, test, o)
	require.NoError(t, err)
	require.Regexp(t, `(?s)column=size as=numbers missing=1.*column=colour as="3 categories" missing=1.*`+
		`column=day as=dates.*column=same because="it never changes".*absent in the training data.*column=colour cells=1`, log.String())

	month := func(number int) []float32 {
		oneHot := make([]float32, 12)
		oneHot[number-1] = 1
		return oneHot
	}
	noMonth := make([]float32, 12)
	// Each has the size and its mark, the colour, the day and its mark, its month, and the target.
	require.InDeltaSlice(t, slices.Concat([]float32{1.645, 0, 0, 0, 1, 56 * 3.29 / 63, 0}, month(3), []float32{1, 0}),
		example(t, c.Test, 0), 1e-5)
	require.Equal(t, slices.Concat([]float32{0, 1, 1, 0, 0, 0, 1}, noMonth, []float32{0, 1}), example(t, c.Train, 3))
	require.Equal(t, slices.Concat([]float32{8, 0, 0, 0, 0, 0, 1}, noMonth, []float32{0, 1}), example(t, c.Test, 1))
	require.Equal(t, 2, schema.Version(c.Train.Schema().Encode()))
}

func TestATableThatTheFirstReleaseReadKeepsItsFormat(t *testing.T) {
	o, log := logged(Options{})
	c, err := load(t, "id,x,same,label\n1,1,7,a\n2,3,7,b\n", "x,same,label\n,7,a\n", o)
	require.NoError(t, err)
	require.Equal(t, 1, schema.Version(c.Train.Schema().Encode()))
	require.Equal(t, []float32{0, 0, 1, 0}, example(t, c.Test, 0))
	require.Regexp(t, "WARN.*filling missing cells.*column=x missing=1", log.String())
}

func TestNothingIsFittedOnHeldOutRows(t *testing.T) {
	table := func(changed []bool) string {
		return rows("x,word,label", 100, func(i int) string {
			if changed != nil && changed[i] {
				return fmt.Sprintf(",new,%d.5", 1000*i)
			}
			return fmt.Sprintf("%d.5,w%d,%d.5", i*i, i%3, i)
		})
	}
	o := Options{Features: Binned, Validation: holding(HoldOut{Share: 0.2})}
	first, err := load(t, table(nil), "", o)
	require.NoError(t, err)
	heldOut := make([]bool, 100)
	for _, label := range first.Validation.LabelNumbers() {
		heldOut[int(label)] = true
	}
	second, err := load(t, table(heldOut), table(heldOut), o)
	require.NoError(t, err)
	require.Equal(t, 20, second.Validation.Len())
	require.Equal(t, first.Train.Schema(), second.Train.Schema())
}

func TestAnOutlierDoesNotSquashTheOtherRows(t *testing.T) {
	c, err := load(t, rows("x,label", 400, func(i int) string {
		if i == 0 {
			return "1e12,0.5"
		}
		return fmt.Sprintf("%d,%d.5", i, i)
	}), "", Options{Features: Binned})
	require.NoError(t, err)
	require.InDelta(t, 8, example(t, c.Train, 0)[0], 1e-5)
	require.InDelta(t, -1.82, example(t, c.Train, 1)[0], 0.02)

	column := c.Train.Schema().Table[0]
	w := float32(column.BinWeight)
	require.Equal(t, []float32{-w, -w, -w, 0, 0, 0}, example(t, c.Train, 1)[1:7])
	require.Equal(t, []float32{0, 0, 0, w, w, w}, example(t, c.Train, 0)[1:7])
}

func TestManyWordsAreEmbeddedAndUniqueOnesSkipped(t *testing.T) {
	train := rows("shop,town,review,label", 400, func(i int) string {
		return fmt.Sprintf("s%03d,t%02d,so good %d,%d", i%100, i%80, i, i%2)
	})
	o, log := logged(Options{})
	c, err := load(t, train, "shop,town,label\ns001,t00,0\nnowhere,t79,1\n", o)
	require.NoError(t, err)
	require.Contains(t, log.String(), `column=review because="most of its cells differ`)
	columns, ids := c.Train.Schema().Table.Embedding()
	require.Equal(t, []int{2, 180}, []int{columns, ids})

	// Each column's first id is for unseen words, and its rarest word trains that id.
	for i, want := range [][]int32{{2, 101}, {0, 100}} {
		marks, got := make([]float32, 2), make([]int32, 2)
		c.Test.Inputs(i, marks, got)
		require.Equal(t, want, got)
		require.Equal(t, []float32{float32(i), float32(i)}, marks)
	}
}

func TestAFileWithNoHeaderIsMatchedByPlace(t *testing.T) {
	train := rows("id,colour,kind,size", 6, func(i int) string { return fmt.Sprintf("%d,c%d,k%d,%d", i, i%2, i%2, i) })
	o := Options{Options: raw.Options{Label: "kind"}}
	c, err := load(t, train, "", o)
	require.NoError(t, err)
	named := example(t, c.Train, 3)
	c, err = load(t, train, "9,c1,k1,3\n", Options{Options: raw.Options{Label: "3"}})
	require.NoError(t, err)
	require.Equal(t, named, example(t, c.Test, 0))
	_, err = load(t, train, "9,c1,3\n", Options{Options: raw.Options{Label: "3"}})
	require.ErrorContains(t, err, "none for the label")
}

func TestTheTaskComesFromTheLabels(t *testing.T) {
	bell := func(i int) int { return int(30 * (math.Sin(float64(i)) + math.Sin(float64(i*i)) + 2)) }
	for _, c := range []struct {
		name  string
		label func(i int) any
		want  raw.Task
	}{
		{"rating", func(i int) any { return float64(i%9) / 2 }, raw.Regress},
		{"price", func(i int) any { return 100 + bell(i) }, raw.Regress},
		{"visits", func(i int) any { return (i % 23) * (i % 7) / 5 }, raw.Regress},
		{"price", func(i int) any { return fmt.Sprintf(`"$1,%03d"`, bell(i)) }, raw.Regress},
		{"quality", func(i int) any { return 3 + i%6 }, raw.Classify},
		{"breed", func(i int) any { return i % 50 }, raw.Classify},
		{"office", func(i int) any { return 101 + 37*(i%40) }, raw.Classify},
		{"class", func(i int) any { return (i % 23) * (i % 7) / 5 }, raw.Classify},
		{"discount", func(i int) any { return fmt.Sprint(5*(i%3), "%") }, raw.Classify},
	} {
		text := rows("x,"+c.name, 400, func(i int) string { return fmt.Sprint(i%7, ".5,", c.label(i)) })
		got, err := load(t, text, "", Options{Options: raw.Options{Label: c.name}})
		require.NoError(t, err, c.name)
		require.Equal(t, c.want, taskOf(got.Train.Schema()), c.name)
	}
}

func TestTheTaskCanBeGivenAndIsNotGuessedTwice(t *testing.T) {
	c, err := load(t, "label;x\n1.000;0,5\n3.000;1,5\n", "", Options{Options: raw.Options{Task: raw.Regress}})
	require.NoError(t, err)
	require.Equal(t, &schema.Target{Mean: 2000, Scale: 1000}, c.Train.Schema().Target)
	require.EqualValues(t, -1, example(t, c.Train, 0)[1])

	c, err = load(t, "label,x\n10,1\n2.50,2\n2.5,3\n", "", Options{Options: raw.Options{Task: raw.Classify}})
	require.NoError(t, err)
	require.Equal(t, []string{"2.5", "10"}, c.Train.Schema().Classes)

	for text, message := range map[string]string{
		"width,kind\n5.1,a\n4.2,b\n": `the first column, column "width", holds measurements.*--label-column`,
		"label,x\n0.5,1\n0.5,2\n":    "nothing to learn",
		"0,4,1\n0,5,2\n":             "in the first column.*--label-column last",
		"label,x\n0.5,a\n1.5,a\n":    "no column to learn from",
		rows("name,x", 30, func(i int) string { return fmt.Sprintf("n%d,1", i) }): `every row has a different label in column "name"`,
	} {
		_, err := load(t, text, "", Options{})
		require.Error(t, err, text)
		require.Regexp(t, message, err.Error())
	}
}

func TestSmallOrNamedNumbersAreNotPixels(t *testing.T) {
	for _, text := range []string{"label,rooms,doors,floors,years\na,1,2,3,200\nb,4,3,2,1\n", "a,0,16,3,9\nb,1,0,4,4\n"} {
		c, err := load(t, text, "", Options{})
		require.NoError(t, err)
		require.Equal(t, []int{4}, c.Train.Schema().Input)
		require.NotNil(t, c.Train.Schema().Mean)
	}
	c, err := load(t, "a"+strings.Repeat(",16", 64)+"\nb"+strings.Repeat(",0", 64), "", Options{})
	require.NoError(t, err)
	require.Equal(t, []int{1, 8, 8}, c.Train.Schema().Input)
	require.EqualValues(t, 1, example(t, c.Train, 0)[0])
}

func rareClass(rare int) string {
	return rows("label,x", 300, func(i int) string { return fmt.Sprintf("%t,%d.5", i < rare, i) })
}

func TestAShareIsTakenFromEachClass(t *testing.T) {
	for rare, want := range map[int][]int{2: {59, 1}, 12: {58, 2}, 100: {40, 20}} {
		c, err := load(t, rareClass(rare), "", Options{Validation: holding(HoldOut{Share: 0.2})})
		require.NoError(t, err)
		require.Equal(t, want, c.Validation.classCounts())
	}
	o, log := logged(Options{Validation: holding(HoldOut{Count: 5})})
	_, err := load(t, rareClass(2), "", o)
	require.NoError(t, err)
	require.Regexp(t, `(?s)WARN.*never guesses a rare class is right on 99.3%.*WARN.*no example of some classes is held out`, log.String())
}

func TestClassWeightsScaleTheTargetsToAMeanOfOne(t *testing.T) {
	for _, weights := range []ClassWeights{{Balanced: true}, {List: []float64{10, 40}}} {
		c, err := load(t, rareClass(60), rareClass(60), Options{ClassWeights: &weights})
		require.NoError(t, err)
		require.InDeltaSlice(t, []float32{0, 2.5}, example(t, c.Train, 0)[1:], 1e-6)
		require.InDeltaSlice(t, []float32{0.625, 0}, example(t, c.Train, 299)[1:], 1e-6)
		require.Equal(t, []float32{0, 1}, example(t, c.Test, 0)[1:])
	}
	_, err := load(t, rareClass(60), "", Options{ClassWeights: &ClassWeights{List: []float64{1}}})
	require.ErrorContains(t, err, `1 weights, but there are 2 classes, in the order ["false" "true"]`)
}

func TestAWildLabelIsTamedInTrainingAlone(t *testing.T) {
	text := rows("x,label", 50, func(i int) string { return fmt.Sprintf("%d,%d.5", i%7, i) }) + "\n3,1e7"
	o, log := logged(Options{})
	c, err := load(t, text, text, o)
	require.NoError(t, err)
	require.Regexp(t, "WARN.*far from all the others.*count=1 first=1e\\+07", log.String())
	require.InDelta(t, 25.5, c.Train.Schema().Target.Mean, 0.1)
	require.Equal(t, []float64{49.5, 1e7}, []float64{c.Train.LabelNumbers()[50], c.Test.LabelNumbers()[50]})
}
