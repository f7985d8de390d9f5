package main

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
	"github.com/trainer/trainer/internal/support/testprocess"
)

type visit struct {
	Label string  `parquet:"label"`
	Shop  string  `parquet:"shop"`
	Spent float64 `parquet:"spent"`
}

// visits are sorted by label.
func visits() (all []visit) {
	for i := range 600 {
		all = append(all, visit{Label: fmt.Sprint("kind", i/200), Shop: fmt.Sprint("s", i%70), Spent: float64(i/200) + float64(i%8)/16})
	}
	return all
}

// asLines writes each visit in a format that takes its label, shop and amount.
func asLines(header, format string, some []visit) []byte {
	text := []byte(header)
	for _, v := range some {
		text = fmt.Appendf(text, format, v.Label, v.Shop, v.Spent)
	}
	return text
}

func TestEveryFormOfAStreamedTableGivesTheSameWeights(t *testing.T) {
	d := newDesk(t)
	all := visits()
	const header, line = "label,shop,spent\n", "%s,%s,%v\n"
	d.write("whole.csv", asLines(header, line, all))
	d.write("parts/part-1.csv", []byte(header))
	d.write("parts/part-2.csv", asLines(header, line, all[:100]))
	d.write("parts/part-9.csv.gz", datafiletest.Gzip(asLines("Spent;label;shop\n", "%[3]v;%[1]s;%[2]s\r\n", all[100:350])))
	d.write("parts/part-10.csv", asLines("", line, all[350:]))
	d.write("parts/_SUCCESS", nil)
	require.NoError(t, parquet.WriteFile(d.path("a.parquet"), all[:250]))
	require.NoError(t, parquet.WriteFile(d.path("b.parquet"), all[250:]))

	const job = "--stream --auto --hidden 16 --epochs 30 --class-weights balanced"
	r := d.train(job, "--train whole.csv --test whole.csv --save want")
	require.Greater(t, min(*r.TestAccuracy, *r.ValidationAccuracy), 0.95)
	for _, path := range []string{"parts", "parts/*", "*.parquet"} {
		d.train(job, "--save got --train", path)
		require.Equal(t, d.read("want"), d.read("got"), path)
	}
	require.Equal(t, d.eval("--weights want --test whole.csv"), d.eval("--weights want --stream --test parts"))
	want, _ := d.run("predict --weights want --id-column shop whole.csv")
	got, _ := d.run("predict --weights want --id-column shop --stream whole.csv")
	require.Equal(t, want, got)

	for contents, message := range map[string]string{
		header + "kind1,s1,1\nkind1,s1,1..5\n": `parts/part-5.csv, line 3, column "spent": "1..5" is not a number`,
		"kind1,s1\n":                           "parts/part-5.csv, line 1 ends at column 2",
		header + "\nkind1,\"s1,1\n":            "parts/part-5.csv: line 3: ",
		"label,shop,paid\nkind1,s1,1\n":        `parts/part-5.csv: it has no column "spent", which parts/part-2.csv has`,
		"kind,store,paid\nkind1,s1,1\n":        `parts/part-5.csv: it has no column "label"`,
		"label,store,paid\nkind1,s1,?\n":       `parts/part-5.csv: it has no column "shop"`,
	} {
		d.write("parts/part-5.csv", []byte(contents))
		_, log := d.exits(1, job, "--train parts")
		require.Contains(t, log, message)
	}
}

func TestStreamRefusesWhatItCannotRead(t *testing.T) {
	d := newDesk(t)
	d.write("split/train.csv", []byte("a,1\nb,2\n"))
	d.write("split/test.csv", []byte("a,1\nb,2\n"))
	d.write("days/day=1/part-0.csv", []byte("a,1\nb,2\n"))
	d.write("hadoop/part-00000", []byte("a,1\nb,2\n"))
	d.write("hadoop/part-00001", []byte("label,x\nb,2\n"))
	d.write("x.npy", datafiletest.NPY("|u1", "False", "(2,)", []byte{1, 2}))
	for args, message := range map[string]string{
		"--stream --train split":  "train.csv and test.csv do not seem to be parts of one table",
		"--stream --train x.npy":  "it is a NumPy array, but --stream reads only CSV, Parquet and folders of pictures",
		"--stream --train no*csv": "no file matches the pattern",
		"--stream --train days":   `name them with a pattern, such as "days/*/*.csv"`,
		"--stream --train hadoop": "hadoop/part-00001: it has a header, but hadoop/part-00000 has none",
		"--train hadoop":          "--stream takes a folder of CSV files",
		"--train split/*.csv":     "a pattern needs --stream",
	} {
		_, log := d.exits(1, args)
		require.Contains(t, log, message)
	}
	_, log := d.exits(2, "--stream")
	require.Contains(t, log, "--stream is for your own files")
	_, log = d.exits(2, "--train split/train.csv --stream-cache cache")
	require.Contains(t, log, "--stream-cache needs --stream")
	_, log = d.exits(2, "--stream --train split/test.csv split/train.csv")
	require.Contains(t, log, "put a pattern in quotes")
}

func TestStreamedPicturesAreThoseInMemory(t *testing.T) {
	testprocess.Heavy(t)
	d := newDesk(t)
	// The one picture in colour comes after the first few hundred have gone to disk.
	for i := range 300 {
		picture := image.NewNRGBA(image.Rect(0, 0, 4, 4))
		for j := range 16 {
			level := uint8(i%50 + 150*((j+i/150)%2))
			picture.Set(j%4, j/4, color.NRGBA{R: level, G: level, B: level + uint8(i/299*50), A: 255})
		}
		var encoded bytes.Buffer
		require.NoError(t, png.Encode(&encoded, picture))
		d.write(fmt.Sprintf("photos/%d/%03d.png", i/150, i), encoded.Bytes())
	}
	d.write("photos/0/broken.png", []byte("no picture"))
	_, log := d.exits(1, "--stream --data-dir photos")
	require.Contains(t, log, "1 of its 301 images cannot be read")

	r := d.train("--stream --data-dir photos --skip-unreadable --validation-size 50 --steps 60 --learning-rate 0.1 --save w")
	require.Contains(t, r.log, `train=250 validation=50 features="3x4x4 pixels" classes=2`)
	require.Equal(t, 1.0, *r.ValidationAccuracy)
	// The names of the folders may be quantities too.
	d.run("--stream --data-dir photos --skip-unreadable --task regress --steps 60 --save quantities")
	for _, command := range []string{
		"eval --weights quantities %s --test photos", "eval --weights w --json --html page.html %s --test photos", "predict --weights w %s photos",
	} {
		want, _ := d.run(fmt.Sprintf(command, "--skip-unreadable"))
		got, _ := d.run(fmt.Sprintf(command, "--skip-unreadable --stream"))
		require.Equal(t, want, got)
		require.NotEmpty(t, got)
	}
}
