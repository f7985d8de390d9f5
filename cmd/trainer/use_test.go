//go:build unix

package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/support/testprocess"
)

func (d desk) saveImage(name string, img image.Image) {
	var file bytes.Buffer
	format, _ := imaging.FormatFromFilename(name)
	require.NoError(d, imaging.Encode(&file, img, format, imaging.JPEGQuality(75)))
	d.write(name, file.Bytes())
}

// predict returns the rows below the header.
func (d desk) predict(args ...string) [][]string {
	stdout, _ := d.run(append([]string{"predict"}, args...)...)
	rows, err := csv.NewReader(strings.NewReader(stdout)).ReadAll()
	require.NoError(d, err)
	require.Equal(d, []string{"file", "row", "class", "probability"}, rows[0])
	return rows[1:]
}

// drawing joins points, which are in hundredths of its height, with a square pen.
func drawing(points []image.Point, height, pen int) image.Image {
	paper := imaging.New(2*height, 3*height/2, color.White)
	for i, to := range points[1:] {
		for step := range height {
			at := points[i].Mul(height - step).Add(to.Mul(step)).Div(100).Add(image.Pt(height/8, height/8))
			draw.Draw(paper, image.Rect(0, 0, pen, pen).Add(at), image.Black, image.Point{}, draw.Src)
		}
	}
	return paper
}

func TestDigitsDrawnOnPaperArePredictedAsTheOriginalsAre(t *testing.T) {
	testprocess.Heavy(t)
	d := newDesk(t)
	d.fullSize()
	const n = 400
	_, test := allDigits()
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		side := 40 + random.IntN(200)
		digit := &image.Gray{Pix: test.image(i), Stride: 28, Rect: image.Rect(0, 0, 28, 28)}
		filter := []imaging.ResampleFilter{imaging.NearestNeighbor, imaging.Linear, imaging.Lanczos}[i%3]
		spare := image.Pt(1+random.IntN(side), 1+random.IntN(side))
		paper := imaging.Paste(imaging.New(side+spare.X, side+spare.Y, color.White),
			imaging.Invert(imaging.Resize(digit, side, side, filter)), image.Pt(random.IntN(spare.X), random.IntN(spare.Y)))
		d.saveImage(fmt.Sprintf("drawn/%03d.%s", i, []string{"png", "jpg"}[i%2]), paper)
	}
	d.writeIDX("t10k", test.first(n))
	d.write("rows.csv", kaggleCSV(digits{pixels: test.first(n).pixels}))

	for _, job := range []string{"", "--optimizer adam --learning-rate 0.003"} {
		d.run(job, "--save model")
		rows := d.predict("--weights model t10k-images-idx3-ubyte rows.csv drawn")
		require.Len(t, rows, 3*n)
		same := 0
		for i, original := range rows[:n] {
			require.Equal(t, append([]string{"rows.csv"}, original[1:]...), rows[n+i])
			if require.Contains(t, rows[2*n+i][0], fmt.Sprintf("drawn/%03d.", i)); rows[2*n+i][2] == original[2] {
				same++
			}
		}
		t.Logf("%q: %d of %d", job, same, n)
		require.GreaterOrEqual(t, same, n*96/100)
	}

	// A fine pen on grey paper, with a speck; and white on nothing.
	for name, colors := range map[string][2]color.Color{"pen.jpg": {color.Gray{170}, color.NRGBA{0, 0, 120, 255}}, "chalk.png": {color.Transparent, color.White}} {
		page := imaging.New(900, 700, colors[0])
		for turn := 0.0; turn < 2*math.Pi; turn += 0.001 {
			for dot := range 9 {
				page.Set(600+int(130*math.Cos(turn))+dot%3, 250+int(200*math.Sin(turn))+dot/3, colors[1])
				page.Set(40+dot%3, 650+dot/3, colors[1])
			}
		}
		d.saveImage(name, page)
		row := d.predict("--weights model", name)[0]
		require.Equal(t, []string{name, "1", "0"}, row[:3])
		require.Greater(t, row[3], "0.9")
	}
	strokes := map[string][]image.Point{"1": {{55, 0}, {45, 100}}, "4": {{25, 0}, {10, 55}, {80, 55}, {68, 55}, {72, 0}, {64, 100}}, "7": {{10, 5}, {80, 0}, {45, 100}}}
	want := map[string]string{}
	for digit, points := range strokes {
		for _, c := range [][2]int{{16, 2}, {40, 1}, {40, 6}, {150, 1}, {150, 10}, {600, 2}, {600, 30}, {600, 100}} {
			name := fmt.Sprintf("pens/%s-%d-%d.png", digit, c[0], c[1])
			want[name] = digit
			d.saveImage(name, drawing(points, c[0], c[1]))
		}
	}
	got := map[string]string{}
	for _, row := range d.predict("--weights model pens") {
		got[row[0]] = row[2]
	}
	require.Equal(t, want, got)

	d.saveImage("blank.png", imaging.New(50, 50, color.White))
	_, stderr := d.exits(1, "predict --weights model blank.png")
	require.Contains(t, stderr, "blank.png: the image is blank")
}

func TestEvalCountsWhatPredictSays(t *testing.T) {
	d := newDesk(t)
	r := d.train(d.small(), "--steps 60 --save model --checkpoint-dir run --checkpoint-steps 50")
	e := d.eval("--weights model --data-dir small")
	require.Equal(t, *r.TestAccuracy, e.Accuracy)

	_, test := allDigits()
	var confusion [10][10]int
	var examples, guessed [10]int
	for i, row := range d.predict("--weights model small/t10k-images-idx3-ubyte") {
		class, _ := strconv.Atoi(row[2])
		confusion[test.labels[i]][class]++
		examples[test.labels[i]]++
		guessed[class]++
	}
	text, _ := d.run("eval --weights model --data-dir small --html page.html")
	require.Contains(t, text, fmt.Sprintf("accuracy: %.2f%%", 100*e.Accuracy))
	text = strings.Join(strings.Fields(text), " ")
	for i, class := range e.Classes {
		require.Equal(t, confusion[i][:], e.Confusion[i])
		require.Equal(t, float64(confusion[i][i])/float64(examples[i]), *class.Recall)
		require.Equal(t, float64(confusion[i][i])/float64(guessed[i]), *class.Precision)
		require.Contains(t, text, fmt.Sprintf("%d %.2f%% %.2f%% %d", i, 100**class.Precision, 100**class.Recall, examples[i]))
		require.Contains(t, text, fmt.Sprint(i, " ", strings.Trim(fmt.Sprint(confusion[i]), "[]")))
	}
	require.Equal(t, 24, strings.Count(string(d.read("page.html")), `<img src="data:image/png;base64,`))

	require.Equal(t, e, d.eval("--weights run --data-dir small"))
	earlier := d.eval("--weights run/step-0000000000050.safetensors --data-dir small")
	require.NotEqual(t, e, earlier)
	require.NoError(t, os.Truncate(d.path("run/step-0000000000060.safetensors"), 1000))
	require.Equal(t, earlier, d.eval("--weights run --data-dir small"))
}

// Only their brightness tells these classes apart, and framing a picture stretches it.
func TestPicturesLikeTheTrainingFilesAreScaledAsThoseWere(t *testing.T) {
	d := newDesk(t)
	for class, level := range map[string]uint8{"dim": 90, "bright": 250} {
		for i := range 12 {
			side := 48 + 16*(i%3)
			figure := imaging.New(side/4+i, side*5/8, color.Gray{level})
			d.saveImage(fmt.Sprintf("lamps/%s/%s/%d.png", []string{"train", "test"}[i%2], class, i),
				imaging.PasteCenter(imaging.New(side, side, color.Black), figure))
		}
	}
	r := d.train("--data-dir lamps --image-size 16 --batch-size 12 --steps 300 --optimizer adam --save model")
	require.Contains(t, string(d.read("model")), `\"frame\"`)
	require.Equal(t, 1.0, *r.TestAccuracy)
	require.Equal(t, 1.0, d.eval("--weights model --data-dir lamps").Accuracy)
	for _, row := range d.predict("--weights model lamps") {
		require.Contains(t, row[0], "/"+row[2]+"/")
	}

	// One that is unlike them is still framed, and by training as by eval.
	d.saveImage("paper/bright/1.png", imaging.Paste(imaging.New(90, 60, color.White), imaging.New(12, 30, color.Black), image.Pt(70, 5)))
	d.saveImage("paper/dim/1.png", imaging.Paste(imaging.New(90, 60, color.White), imaging.New(12, 30, color.Black), image.Pt(5, 25)))
	rows := d.predict("--weights model paper")
	require.Equal(t, []string{"bright", "bright"}, []string{rows[0][2], rows[1][2]})
	require.NoError(t, os.RemoveAll(d.path("paper/dim")))
	r = d.train("--data-dir lamps --test paper --image-size 16 --batch-size 12 --steps 300 --optimizer adam")
	require.Equal(t, 1.0, *r.TestAccuracy)
}

func TestManyClassesGetAListInPlaceOfTheMatrix(t *testing.T) {
	d := newDesk(t)
	var table []byte
	for i := range 2 * 120 {
		table = fmt.Appendf(table, "c%03d,7\n", i/2)
	}
	d.write("t.csv", table)
	d.run("--train t.csv --steps 1 --save model")
	text, _ := d.run("eval --weights model --test t.csv --html page.html")
	require.Regexp(t, `accuracy: 0.83% \(2 of 240\)(?s:.*)taken for  examples\n(c\d+ +c\d+ +2\n){30}$`, text)
	require.Contains(t, string(d.read("page.html")), "Commonest confusions")
	e := d.eval("--weights model --test t.csv")
	require.Len(t, e.Confusion, 120)
	require.True(t, e.Classes[0].Precision == nil || e.Classes[1].Precision == nil, "one class gets every guess")
}

func TestWeightsWithNoDescriptionOfTheirDataStillPredict(t *testing.T) {
	d := newDesk(t)
	old, err := os.ReadFile("../../engine/testdata/formats/1/weights.safetensors")
	require.NoError(t, err)
	d.write("old", old)
	d.write("rows.csv", []byte("0,0,3,0.5,0.5\n"))
	model, err := engine.Load(d.path("old"), nil)
	require.NoError(t, err)
	logits, err := model.Predict(t.Context(), tensor.New(tensor.WithShape(1, 5), tensor.WithBacking([]float32{0, 0, 3, 0.5, 0.5})))
	require.NoError(t, err)
	exp := func(class int) float64 { return math.Exp(float64(logits.Float32s()[class])) }
	require.Equal(t, [][]string{{"rows.csv", "1", "2", fmt.Sprintf("%f", exp(2)/(exp(0)+exp(1)+exp(2)))}}, d.predict("--weights old rows.csv"))
}

func TestNamesStayText(t *testing.T) {
	d := newDesk(t)
	const name = "@<i>x.csv"
	d.write(name, flowers(30, "=SUM(A1)", "<script>alert(1)</script>", "red\x1b[31m"))
	d.run("--train", name, "--test", name, "--label-column 3 --learning-rate 0.1 --steps 100 --save model --html train.html")
	text, _ := d.run("eval --weights model --html eval.html --test", name)
	require.Contains(t, text, `red\x1b[31m`)
	require.NotContains(t, text, "\x1b")
	for _, file := range []string{"train.html", "eval.html"} {
		page := string(d.read(file))
		require.Contains(t, page, "&lt;script&gt;alert(1)")
		require.NotRegexp(t, "<script|<i>|\x1b|ZgotmplZ|NaN|https?:", page)
	}
	rows := d.predict("--weights model", name)
	require.Equal(t, []string{"'" + name, "'=SUM(A1)", `red\x1b[31m`}, []string{rows[0][0], rows[0][2], rows[2][2]})
}
