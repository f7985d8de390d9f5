package csv_test

import (
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"

	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
	"github.com/trainer/trainer/internal/formats/schema"
)

// spelledOut writes each row as it was understood, with its label last.
func spelledOut(e *datafile.Examples) (rows []string) {
	for i := range e.Len() {
		var cells []string
		for _, column := range e.Table {
			if column.Kind == schema.Skipped {
				continue
			}
			x := e.At(i*e.Shape[0] + column.At)
			switch {
			case column.Kind == schema.Category:
				cells = append(cells, "'"+column.Words[int(x)]+"'")
			case column.Kind == schema.Date && !math.IsNaN(x):
				cells = append(cells, time.Unix(int64(x), 0).UTC().Format(time.DateOnly))
			default:
				cells = append(cells, fmt.Sprint(x))
			}
		}
		rows = append(rows, strings.Join(append(cells, e.Classes[e.Labels[i]]), " "))
	}
	return rows
}

func understood(t *testing.T, text string, o datafile.Options) []string {
	e, err := datafiletest.ReadBytes(t, []byte(text), o)
	require.NoError(t, err, text)
	return spelledOut(e)
}

const shop = "town,sold,price,zone,kind\n" +
	"São Paulo,2024-03-25,,7,new\n" +
	"Le Mans,2024-04-03,2.5,B,old\n" +
	",,1.5,7,old\n" +
	"São Paulo,2023-12-01,4,B,new\n"

func TestWordsDatesAndGapsAreReadHoweverTheyAreSpelled(t *testing.T) {
	want := []string{
		"'são paulo' 2024-03-25 NaN '7' new",
		"'le mans' 2024-04-03 2.5 'b' old",
		"'' NaN 1.5 '7' old",
		"'são paulo' 2023-12-01 4 'b' new",
	}
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(shop) }
	dates := func(a, b, c string) string { return with("2024-03-25", a, "2024-04-03", b, "2023-12-01", c) }
	variants := []string{
		shop,
		with(",", ";", ".", ","),
		with(",", "\t"),
		with(",", " , "),
		with("\nSão Paulo,2023", "\nSA\u0303O  PAULO,2023", "1.5,7", "1.5,07.0"),
		with("Le Mans", "Le Mans."),
		"Sales, by town\n\n" + shop,
		shop[strings.Index(shop, "São"):],
		dates("25/03/2024", "03/04/2024", "1/12/2023"),
		dates("3/25/24", "4/3/24", "12/1/23"),
		dates("25.03.2024", "03.04.2024", "01.12.2023"),
		dates("25-Mar-24", `"April 3rd, 2024"`, "1 DEC 2023"),
		dates("2024-03-25T00:00:00Z", "2024/4/3 12:00 AM", "2023-11-30 19:00:00.000-05:00"),
	}
	for _, gap := range []string{"NA", "n/a", "NaN", "null", "None", "?", "-", "#N/A", `\N`, " ", "<NA>", "."} {
		variants = append(variants, with("25,,", "25,"+gap+",", "\n,,", "\n"+gap+","+gap+","))
	}
	for _, text := range variants {
		require.Equal(t, want, understood(t, text, datafile.Options{Label: "last"}), text)
	}
	western, err := charmap.Windows1252.NewEncoder().String(shop)
	require.NoError(t, err)
	require.Equal(t, want, understood(t, western, datafile.Options{Label: "kind", Encoding: "CP1252"}))
}

func TestATableOfWordsHasItsSeparatorAndHeaderFound(t *testing.T) {
	const rows = "dark red,small,u\nblue,very large,v\ndark red,very large,u\nblue,small,v\n"
	want := []string{"'dark red' 'small' u", "'blue' 'very large' v", "'dark red' 'very large' u", "'blue' 'small' v"}
	for _, separator := range []string{",", ";", "\t", "|"} {
		for _, top := range []string{"", "colour,size,kind\n", "Some flowers\ncolour,size,kind\n"} {
			text := strings.ReplaceAll(top+rows, ",", separator)
			require.Equal(t, want, understood(t, text, datafile.Options{Label: "3"}), text)
		}
	}
}

func TestScikitLearnsCountsAreATitle(t *testing.T) {
	for _, first := range []string{"2,2,u,v", "2,2", "2,2,,"} {
		require.Equal(t, []string{"0.5 3 0", "1.5 4 1"}, understood(t, first+"\n0.5,3,0\n1.5,4,1\n", datafile.Options{Label: "last"}))
	}
}

func TestNAIsAClassOnlyAmongCodes(t *testing.T) {
	require.Equal(t, []string{"1 EU", "2 NA"}, understood(t, "x,label\n1,EU\n2,NA\n3,\n", datafile.Options{}))
	require.Equal(t, []string{"1 mild", "3 none"}, understood(t, "x,label\n1,mild\n2,NA\n3,none\n", datafile.Options{}))
	require.Equal(t, []string{"1 Mg", "2 Na"}, understood(t, "x,label\n1,Mg\n2,Na\n", datafile.Options{}))
	require.Equal(t, []string{"1 Asia", "2 NA"}, understood(t, "x,label\n1,Asia\n2,NA\n", datafile.Options{Categorical: []string{"label"}}))
	require.Equal(t, []string{"1 0", "3 1"}, understood(t, "x,label\n1,0\n2,None\n3,1\n", datafile.Options{}))
}

func TestColumnsThatOnlyTellRowsApartAreSkipped(t *testing.T) {
	shuffled := func(i int) int { return i * 7 % 30 }
	sparse := func(i int) int { return 5001 + 13*shuffled(i) }
	for _, c := range []struct {
		name    string
		value   func(row int) int
		skipped bool
	}{
		{"patient_id", sparse, true},
		{"CustomerID", sparse, true},
		{"Invoice No", sparse, true},
		{"passenger", shuffled, true},
		{"", func(i int) int { return 100 + 3*i }, true},
		{"income", sparse, false},
		{"amount_paid", sparse, false},
		{"year", func(i int) int { return 1990 + i }, false},
		{"store_id", func(i int) int { return i % 4 }, false},
	} {
		text := ""
		if c.name != "" {
			text = c.name + ",x,kind\n"
		}
		for i := range 30 {
			text += fmt.Sprintf("%d,%d.5,%d\n", c.value(i), i%5, i%2)
		}
		e, err := datafiletest.ReadBytes(t, []byte(text), datafile.Options{Label: "3"})
		require.NoError(t, err)
		require.Equal(t, c.skipped, e.Table[0].Kind == schema.Skipped, c.name)
	}
}

func TestColumnsAreIgnoredOrMadeCategoriesByNameOrNumber(t *testing.T) {
	o := datafile.Options{Label: "kind", Ignore: []string{"TOWN", "2"}, Categorical: []string{"price"}}
	require.Equal(t, []string{"'' '7' new", "'2.5' 'b' old", "'1.5' '7' old", "'4' 'b' new"}, understood(t, shop, o))

	_, err := datafiletest.ReadBytes(t, []byte(shop), datafile.Options{Label: "kind", Ignore: []string{"city"}})
	require.ErrorContains(t, err, `no column "city" for --ignore-columns`)
	_, err = datafiletest.ReadBytes(t, []byte(shop), datafile.Options{Label: "kind", Ignore: []string{"5"}})
	require.ErrorContains(t, err, "which holds the labels")
}

func TestAColumnIsSettledByAllOfItsRows(t *testing.T) {
	text := "code,big,label\n" + strings.Repeat("1,9007199254740993,a\n", 1500) + "X1,9007199254740992,b\n"
	rows := understood(t, text, datafile.Options{Categorical: []string{"big"}})
	require.Equal(t, "'1' '9007199254740993' a", rows[0])
	require.Equal(t, "'x1' '9007199254740992' b", rows[1500])
}

func TestARowToPredictThatIsNoExampleGetsAWarning(t *testing.T) {
	var log strings.Builder
	o := datafile.Options{Unlabelled: true, Like: &schema.Schema{Columns: []string{"x"}}, Log: slog.New(slog.NewTextHandler(&log, nil))}
	e, err := datafiletest.ReadBytes(t, []byte("name,x,price\n,,$\na,1,2\nb,2,3\nTotal,3,5\n"), o)
	require.NoError(t, err)
	require.Equal(t, 4, e.Len())
	require.Regexp(t, `(?s)nothing in any feature.*first="line 2".*line 5, .*Total.* seems to sum up`, log.String())
}

func TestNumbersInsideWordsDoNotMakeSpaceTheSeparator(t *testing.T) {
	for _, header := range []string{"", "term,grade,kind\n"} {
		got := understood(t, header+"36 months,A,paid\n60 months,B,late\n36 months,A,late\n", datafile.Options{Label: "last"})
		require.Equal(t, []string{"'36 months' 'a' paid", "'60 months' 'b' late", "'36 months' 'a' late"}, got)
	}
}

func TestAColumnOfWordsDoesNotSetTheDecimalMark(t *testing.T) {
	text := "picks,height,label\n\"1,2\",1.874,a\n\"1,2,3\",1.950,b\n\"2,3,4\",1.601,b\n"
	require.Equal(t, []string{"'1.2' 1.874 a", "'1,2,3' 1.95 b", "'2,3,4' 1.601 b"}, understood(t, text, datafile.Options{}))
}

func TestYearsCanNameColumnsAndTimesAreHours(t *testing.T) {
	text := "country,2019,2020\nA,2:30 PM,1\nB,12:15 am,0\nA,9:45,1\n"
	require.Equal(t, []string{"'a' 14.5 1", "'b' 0.25 0", "'a' 9.75 1"}, understood(t, text, datafile.Options{Label: "2020"}))
	require.Equal(t, []string{"1968-01-01 a", "2039-01-01 b"}, understood(t, "born,label\n01-Jan-68,a\n01-Jan-39,b\n", datafile.Options{}))
}
