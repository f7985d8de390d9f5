package csv_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/csv"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/datafile/table"
	"github.com/trainer/trainer/internal/formats/schema"
)

const clean = "width,mass,label\n5.1,1200,rose\n-0.25,3,lily\n1.234,45,rose\n"

var cleanContents = datafiletest.Contents{Shape: []int{2}, Values: []float64{5.1, 1200, -0.25, 3, 1.234, 45}, Labels: []string{"rose", "lily", "rose"}}

func TestATableAsPeopleSaveItReadsAsTheCleanOne(t *testing.T) {
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16 := func(order unicode.Endianness, text string) string {
		text, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return text
	}
	for name, text := range map[string]string{
		"clean":                    clean,
		"gzipped":                  string(datafiletest.Gzip([]byte(clean))),
		"semicolons":               with(",", ";"),
		"decimal commas":           with(",", ";", ".", ","),
		"German thousands":         with("1200", "1.200", ",", ";", ".", ","),
		"French thousands":         with("1200", "1\u202f200", ",", ";", ".", ",", "-", "−"),
		"English thousands":        with("1200", `"1,200"`),
		"quoted decimal commas":    with("5.1", `"5,1"`, "-0.25", `"-0,25"`, "1.234", `"1,234"`),
		"tabs":                     with(",", "\t"),
		"tabs and decimal commas":  with(",", "\t", ".", ","),
		"spaces":                   with(",", "  "),
		"spaces after commas":      with(",", " , "),
		"byte-order mark":          "\ufeff" + clean,
		"UTF-16":                   utf16(unicode.LittleEndian, with(",", "\t", "\n", "\r\n")),
		"UTF-16, big-endian":       utf16(unicode.BigEndian, clean),
		"CRLF":                     with("\n", "\r\n"),
		"CR":                       with("\n", "\r"),
		"no last line end":         strings.TrimSpace(clean),
		"empty rows":               "\n,,\n" + with("\n", "\n\n , ,\n"),
		"title":                    "Flowers\nMeasured in May, 2024\n\n" + clean,
		"padded title":             "Flowers;;\n;;\n" + with(",", ";", ".", ","),
		"Excel's separator line":   "sep=;\n" + with(",", ";"),
		"letter case":              with("label", "LABEL ", "width", "Width"),
		"trailing separators":      with("\n", ",\n"),
		"margin":                   "," + with("\n", "\n,"),
		"pandas' index":            "," + with("\n5", "\n0,5", "\n-", "\n1,-", "\n1", "\n2,1"),
		"id":                       "Id," + with("\n5", "\n1,5", "\n-", "\n2,-", "\n1", "\n3,1"),
		"an index saved twice":     ",Unnamed: 0.1,Unnamed: 0," + with("\n5", "\n0,7,3,5", "\n-", "\n1,2,9,-", "\n1", "\n2,4,1,1"),
		"a reset index":            "index," + with("\n5", "\n0,5", "\n-", "\n1,-", "\n1", "\n2,1"),
		"pandas' numbered columns": ",0,1,2\n0,rose,5.1,1200\n1,lily,-0.25,3\n2,rose,1.234,45\n",
		"R's row names":            `"",` + with("\n5", "\nx,5", "\n-", "\ny,-", "\n1", "\nz,1"),
		"R's write.table":          with(",", " ", "\n5", "\n\"1\" 5", "\n-", "\n\"2\" -", "\n1", "\n\"3\" 1"),
		"NumPy's savetxt":          "# " + with(",", " "),
		"an empty column":          with(",m", ",,m", ",1200", ",,1200", ",3", ",,3", ",45", ",,45"),
		"two files joined":         with("lily\n", "lily\n\ufeffwidth,mass,label\n"),
		"rows with no label":       with("lily\n", "lily\n1,2,\nx,y,NA\n3,4,#N/A\n") + "Source: a garden,,\n",
		"amounts":                  with("1200", `"$1,200"`, ",3,", ",$3,", ",45,", ",$ 45.00,", "-0.25", "(25%)", "5.1", "510%"),
		"no header":                "rose,5.1,1200\nlily,-0.25,3\nrose,1.234,45\n",
		"title and no header":      "Flowers\nrose;5,1;1200\nlily;-0,25;3\nrose;1,234;45\n",
		"first column":             "kind,width,mass\nrose,5.1,1.2e3\nlily,-.25,+3\nrose,1.234,45.0\n",
	} {
		e, err := datafiletest.ReadBytes(t, []byte(text), datafile.Options{})
		require.NoError(t, err, name)
		require.Equal(t, cleanContents, datafiletest.ContentsOf(e), name)
	}
}

func TestATitleDoesNotDecideTheSeparator(t *testing.T) {
	e, err := datafiletest.ReadBytes(t, []byte("Sizes, 2023, 2024\nlabel;size\na;5,1\nb;6,2\n"), datafile.Options{})
	require.NoError(t, err)
	require.Equal(t, datafiletest.Contents{Shape: []int{1}, Values: []float64{5.1, 6.2}, Labels: []string{"a", "b"}}, datafiletest.ContentsOf(e))
}

func TestAFaultInATableIsNamedWithItsLine(t *testing.T) {
	for text, message := range map[string]string{
		"":                                                 "no rows",
		"a,label\n":                                        "no rows",
		clean + "\n\r\n1,2\n":                              "line 7 ends at column 2, but the table has 3",
		clean + "1,2,rose,4\n":                             "line 5 ends at column 4",
		clean + "1.2.3,2,rose\n":                           `line 5, column "width": "1.2.3" is not a number.*--categorical or --ignore-columns`,
		clean + "$1,2,rose\n€2,2,rose\n":                   `line 6.*"€2" is in €, but other cells are in \$`,
		"x,label\n1,0.5\n2,1.5\n3,2.5\n4,l.5\n":            `line 5, column "label": "l.5" is not a number.*--task classify`,
		"x,label\n1,\n2,NA\n":                              `no row has a label in column "label"`,
		"town,label\nG\xe4vle,a\nLund,b\n":                 `line 2, column "town": .*--encoding`,
		"town,label\nA,0.5\nB,1\nA,2\nTotal,3.5\n":         `line 5, "Total", seems to sum up`,
		"day,label\n01/02/2024,a\n03/04/2024,b\n":          `line 2, column "day": "01/02/2024" may have the day or the month first`,
		"day,label\n21/02/2024,a\n03/24/2024,b\n":          `line 3.*"03/24/2024" is not day-first`,
		"day,label\n2024-02-01,a\n2024-02-02,a\nsoon,b\n":  `line 4.*"soon" is not a date`,
		"day,label\n2024-02-01,a\n45000,b\n2024-02-02,a\n": `line 3.*45000 is not a date`,
		"pixel0,pixel1\n0,4\n1,9\n":                        `it has no label in its first column`,
		"x,label\n59:30,a\n1:00:30,b\n":                    `line 3.*is in h:mm:ss, but other cells are in mm:ss`,
		"x,label\n50%,a\n60,b\n":                           `line 3.*no % sign`,
		clean + "1e99,2,rose\n":                            "line 5.*not a finite 32-bit number",
		clean + "1,2,ros\xe9\n":                            "line 5.*not UTF-8",
		clean + "\"2,5\",2,rose\n":                         `line 5.*"2,5" has ',' as its decimal mark`,
		clean + "1,2,\"rose\n3,4,lily\n":                   `line 5: .*"`,
		clean + "6,1248,Total\n":                           "line 5.*sum up",
		"1,2\n1,2,3\n0,5,6\n1,1,1\n":                       "line 2 ends at column 3",
		"label;x\na;1,234\nb;2,500\n":                      `line 2.*"1,234" may be a fraction or a number of thousands`,
		"label;x\na;1.234\nb;987\n":                        `line 2.*"1.234" may be a fraction`,
		"a,b\ncm,kg\n1,2\n":                                "lines 1 and 2 both look like the header",
		"digit,10,20\n1,2,3\n0,5,6\n":                      "line 1 may be a header",
		"0,1,2\n1,0.5,3\n0,2.5,6\n":                        "line 1 may be pandas' numbers",
		"label,x\n1,5,3\n0,2,6\n":                          "line 2 ends at column 3",
		"label,x,Label\n1,2,3\n":                           "columns 1 and 3 are both named",
		"<!DOCTYPE html>\n<title>404</title>\n":            "web page",
		"a\x00,\x001\x00":                                  "UTF-16 with a byte-order mark",
		string(datafiletest.Gzip([]byte(clean))[:30]):      "truncated",
	} {
		_, err := datafiletest.ReadBytes(t, []byte(text), datafile.Options{})
		require.Error(t, err, "%q", text)
		require.Regexp(t, `data: .*`+message, err.Error(), "%q", text)
	}
}

func TestTheLabelIsChosenByNameOrNumber(t *testing.T) {
	text := []byte(strings.Replace(clean, "label", "Kind of flower", 1))
	for _, label := range []string{"kind  of FLOWER", "3", "last"} {
		e, err := datafiletest.ReadBytes(t, text, datafile.Options{Label: label})
		require.NoError(t, err)
		require.Equal(t, cleanContents, datafiletest.ContentsOf(e))
	}
	_, err := datafiletest.ReadBytes(t, text, datafile.Options{Label: "kind"})
	require.ErrorContains(t, err, `no column "kind"`)

	e, err := datafiletest.ReadBytes(t, []byte("digit,0,1,2,3,4,5,6,7,8\n1.0,0,0,0,0,0,0,0,0,9\n-0,0,0,0,0,0,0,0,0,9\n"), datafile.Options{})
	require.NoError(t, err)
	require.Equal(t, []string{"1", "0"}, datafiletest.ContentsOf(e).Labels)
	require.Len(t, e.Bytes, 18)
}

func TestAGuessAtTheLabelIsPrinted(t *testing.T) {
	for _, c := range []struct{ header, label, log string }{
		{"# visits,a,b,Outcome\n", "outcome", `from column \\"Outcome\\", for its name`},
		{"kind,a,class,b\n", "kind", "--label-column class would take that one"},
		{"", "", "--label-column last would take that one"},
	} {
		text := c.header
		for i := range 20 {
			text += fmt.Sprintf("%d,%d.5,%d,%d\n", 1+i%3, i, i%4, i%2)
		}
		var log strings.Builder
		e, err := datafiletest.ReadBytes(t, []byte(text), datafile.Options{Log: slog.New(slog.NewTextHandler(&log, nil))})
		require.NoError(t, err)
		require.Equal(t, c.label, e.Label)
		require.Regexp(t, c.log, log.String())
	}
}

func TestLaterTablesAreMatchedToTheTrainingColumns(t *testing.T) {
	like := &schema.Schema{Columns: []string{"width", "mass"}, Label: "kind", LabelAt: 3}
	for _, text := range []string{"KIND,Mass,note,width\nrose,1200,x,5.1\nlily,3,,-0.25\nrose,45,y,1.234\n", clean[strings.Index(clean, "5"):]} {
		e, err := datafiletest.ReadBytes(t, []byte(text), datafile.Options{Like: like})
		require.NoError(t, err)
		require.Equal(t, cleanContents, datafiletest.ContentsOf(e))
	}
	e, err := datafiletest.ReadBytes(t, []byte("mass,width,kind\n2,1,\n"), datafile.Options{Like: like, Unlabelled: true})
	require.NoError(t, err)
	require.Equal(t, datafiletest.Contents{Shape: []int{2}, Values: []float64{1, 2}}, datafiletest.ContentsOf(e))

	_, err = datafiletest.ReadBytes(t, []byte("mass,width\n2,1\n"), datafile.Options{Like: like})
	require.ErrorContains(t, err, `no column "kind"`)
	_, err = datafiletest.ReadBytes(t, []byte("mass,height,kind\n2,1,rose\n"), datafile.Options{Like: like})
	require.ErrorContains(t, err, `no column "width"`)
}

// The tables are longer than the sample, and stop being bytes somewhere in it or after.
func TestRandomTablesReadBackInAnyNotation(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		want := datafiletest.Contents{Shape: []int{1 + random.IntN(5)}}
		dialect := [][2]string{{",", "."}, {";", ","}, {"\t", ","}, {"\t", "."}, {";", "."}}[seed%5]
		var text strings.Builder
		for i, whole := 0, random.IntN(2*table.SampleRows); i < 2*table.SampleRows; i++ {
			want.Labels = append(want.Labels, fmt.Sprint("class ", random.IntN(3)))
			text.WriteString(want.Labels[i])
			for range want.Shape[0] {
				x := float64(random.IntN(256))
				if i >= whole {
					x = random.NormFloat64() * 1e3
				}
				want.Values = append(want.Values, x)
				text.WriteString(dialect[0] + strings.Replace(strconv.FormatFloat(x, 'g', -1, 64), ".", dialect[1], 1))
			}
			text.WriteString("\r\n")
		}
		e, err := datafiletest.ReadBytes(t, []byte(text.String()), datafile.Options{})
		require.NoError(t, err, seed)
		require.Equal(t, want, datafiletest.ContentsOf(e), seed)
	}
}

func FuzzCSV(f *testing.F) {
	for _, text := range []string{clean, "Title\n,a;b\n0;1,5;x\n", "\xff\xfe1\x00,\x002\x00", ",,1,2\n,,3\n", string(datafiletest.Gzip([]byte(clean)))} {
		f.Add([]byte(text), "", false, false)
		f.Add([]byte(text), "2", true, true)
	}
	f.Fuzz(func(t *testing.T, data []byte, label string, unlabelled, later bool) {
		o := datafile.Options{Label: label, Unlabelled: unlabelled}
		if later {
			o.Like = &schema.Schema{Columns: []string{"a"}, LabelAt: 2}
		}
		read := csv.Part(raw.File{Dir: fstest.MapFS{"f": {Data: data}}, Name: "f"})
		if e, err := read(t.Context(), o); err == nil {
			require.Positive(t, e.Len())
			require.Equal(t, e.Count(), e.Len()*e.Shape[0])
			require.True(t, unlabelled || len(e.Labels) == e.Len())
		}
	})
}

func TestAHugeRowIsRefusedBeforeItIsSplit(t *testing.T) {
	row := bytes.Repeat([]byte("1,"), 10<<20)
	var err error
	cost := datafiletest.Allocated(func() { _, err = datafiletest.ReadBytes(t, append([]byte("a,1\nb,2\n"), row...), datafile.Options{}) })
	require.ErrorContains(t, err, "MiB")
	// Splitting it would take forty times its size. This counts garbage too, most of
	// it from trying each separator on the first MiB.
	require.Less(t, cost, uint64(15*len(row)))
}
