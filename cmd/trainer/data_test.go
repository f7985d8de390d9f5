//go:build unix

package main

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// kaggleCSV has a header, and a label unless s has none.
func kaggleCSV(s digits) (text []byte) {
	if s.labels != nil {
		text = append(text, "label,"...)
	}
	for i := range 784 {
		text = fmt.Appendf(text, "pixel%d,", i)
	}
	for i := range len(s.pixels) / 784 {
		if text[len(text)-1] = '\n'; s.labels != nil {
			text = append(text, '0'+s.labels[i], ',')
		}
		for _, v := range s.image(i) {
			text = append(strconv.AppendInt(text, int64(v), 10), ',')
		}
	}
	return text[:len(text)-1]
}

func kerasNPZ(train, test digits) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	add := func(name, shape string, values []byte) {
		header := "{'descr': '|u1', 'fortran_order': False, 'shape': " + shape + ", }\n"
		w, _ := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy"})
		_, _ = w.Write(slices.Concat(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), []byte(header), values))
	}
	for name, s := range map[string]digits{"train": train, "test": test} {
		add("x_"+name, fmt.Sprintf("(%d, 28, 28)", len(s.labels)), s.pixels)
		add("y_"+name, fmt.Sprintf("(%d,)", len(s.labels)), s.labels)
	}
	_ = archive.Close()
	return file.Bytes()
}

func TestMNISTTrainsToTheSameFileFromIDXCSVAndNPZ(t *testing.T) {
	d := newDesk(t)
	train, test := allDigits()
	sources := []string{"--data-dir idx", "--train train.csv --test test.csv", "--train mnist.npz", "--dataset mnist"}
	if testing.Short() {
		train, test, sources = train.first(300), test.first(100), sources[:3]
	}
	d.writeIDX("idx/train", train)
	d.writeIDX("idx/t10k", test)
	d.write("train.csv", kaggleCSV(train))
	d.write("test.csv", kaggleCSV(test))
	d.write("mnist.npz", kerasNPZ(train, test))
	var first result
	for i, source := range sources {
		r := d.train(source, "--epochs 1 --save", fmt.Sprint(i))
		if i == 0 {
			first = r
		}
		require.Equal(t, *first.TestAccuracy, *r.TestAccuracy, source)
		require.True(t, bytes.Equal(d.read("0"), d.read(fmt.Sprint(i))), source)
		require.Equal(t, strings.Contains(source, "csv"), strings.Contains(r.log, "as pixels; --features numeric"), source)
	}
}

func TestEMNISTStyleFilesAreTurnedUprightAndNumberedFromOne(t *testing.T) {
	d := newDesk(t)
	train, test := allDigits()
	for part, s := range map[string]digits{"train": train.first(1000), "test": test.first(200)} {
		turned := digits{pixels: make([]byte, len(s.pixels))}
		for i, v := range s.pixels {
			turned.pixels[i/784*784+i%28*28+i%784/28] = v
		}
		for _, label := range s.labels {
			turned.labels = append(turned.labels, label+1)
		}
		d.writeIDX("emnist/emnist-letters-"+part, turned)
	}
	job := d.small() + " --steps 200"
	want, got := d.train(job), d.train(job, "--data-dir emnist --save letters")
	require.Greater(t, *got.TestAccuracy, 0.7)
	require.Equal(t, *want.TestAccuracy, *got.TestAccuracy)
	e := d.eval("--weights letters --data-dir emnist")
	require.Len(t, e.Classes, 10)
	require.Equal(t, []string{"1", "10"}, []string{e.Classes[0].Name, e.Classes[9].Name})
}

func TestATableWithWordLabelsTrainsAloneAndInACluster(t *testing.T) {
	d := newDesk(t)
	d.write("flowers.csv", flowers(90, "rose", "lily", "sweet pea"))
	job := "--train flowers.csv --label-column kind --hidden 8 --batch-size 16 --learning-rate 0.1 --steps 200"
	r := d.train(job)
	require.Nil(t, r.TestAccuracy)
	require.NotContains(t, string(d.read("report.json")), "validation")
	require.Contains(t, r.log, "there is no test data, so there is no score")

	job += " --validation-size 20 --replicas 2"
	r = d.train(job, "--save alone")
	require.Regexp(t, `(?s)train=70 validation=20 .*validation_accuracy=1\n`, r.log)
	require.Equal(t, new(1.0), r.ValidationAccuracy)
	require.Nil(t, r.TestAccuracy)
	require.Equal(t, new(1.0), d.train("launch --workers 2", job, "--save cluster").ValidationAccuracy)
	require.Equal(t, d.read("alone"), d.read("cluster"))

	d.write("new.csv", []byte("\ufeffMASS;height\r\n55000;0,00205\r\n52000;0,00005\r\n"))
	stdout, _ := d.run("predict --weights cluster new.csv")
	require.Regexp(t, `^file,row,class,probability\nnew.csv,1,sweet pea,0.9\d{5}\nnew.csv,2,rose,0.9\d{5}\n$`, stdout)
	require.Equal(t, 1.0, d.eval("--weights cluster --test flowers.csv").Accuracy)
}

func TestDataThatMayNotMeanWhatItSeemsToIsPointedOut(t *testing.T) {
	d := newDesk(t)
	d.write("bits.csv", []byte("EU,0,1,1,0\nNA,1,0,0,1\n"))
	require.Regexp(t, `(?s)WARN .*missing value.*label=NA.*WARN every pixel is 0 or 1`, d.train("--train bits.csv --features pixels --steps 1").log)
	d.write("bytes.csv", []byte("a,0,1,1,0\nb,1,0,0,200\n"))
	require.NotRegexp(t, "missing|every pixel", d.train("--train bytes.csv --steps 1").log)
}

func TestAFolderOfImagesTrains(t *testing.T) {
	d := newDesk(t)
	train, test := allDigits()
	names := strings.Fields("zero one two three four five six seven eight nine")
	for part, s := range map[string]digits{"train": train.first(500), "test": test.first(100)} {
		for i, label := range s.labels {
			d.saveImage(fmt.Sprintf("photos/%s/%s/%d.%s", part, names[label], i, []string{"png", "jpg"}[i%2]),
				&image.Gray{Pix: s.image(i), Stride: 28, Rect: image.Rect(0, 0, 28, 28)})
		}
	}
	r := d.train("--data-dir photos --hidden 16 --batch-size 16 --learning-rate 0.1 --steps 300 --save model --html page.html")
	require.Greater(t, *r.TestAccuracy, 0.7)
	require.Contains(t, string(d.read("page.html")), "photos/test/")
	require.Equal(t, *r.TestAccuracy, d.eval("--weights model --data-dir photos").Accuracy)
}

// debianFashion is where the package dataset-fashion-mnist puts it.
const debianFashion = "/usr/share/datasets/fashion-mnist"

func TestFashionMNISTTrainsFromDebianAndIsDownloadedOnce(t *testing.T) {
	d := newDesk(t)
	d.fullSize()
	if _, err := os.Stat(debianFashion); err != nil {
		t.Skip("needs Debian's dataset-fashion-mnist")
	}
	job := "--steps 200 --learning-rate 0.1 --replicas 2"
	local := d.train(job, "--data-dir", debianFashion)
	require.Greater(t, *local.TestAccuracy, 0.7)

	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/bad/") {
			served.Add(1)
		}
		http.FileServer(http.Dir(debianFashion)).ServeHTTP(w, r)
	}))
	defer server.Close()
	dataset := "--dataset fashion-mnist --dataset-mirrors " + server.URL + "/bad/," + server.URL
	require.Equal(t, *local.TestAccuracy, *d.train("launch --workers 2", job, dataset, "--save model").TestAccuracy)
	e := d.eval("--weights model", dataset)
	require.EqualValues(t, 4, served.Load())
	require.Equal(t, *local.TestAccuracy, e.Accuracy)
	require.Equal(t, "Ankle boot", e.Classes[9].Name)
}

func TestEachMistakeGetsAMessageAndSparesTheInputs(t *testing.T) {
	d := newDesk(t)
	table := flowers(30, "a", "b", "c")
	d.write("t.csv", table)
	d.write("other.csv", flowers(30, "a", "b", "d"))
	d.write("ragged.csv", append(flowers(30, "a", "b", "c"), "1,2\n"...))
	d.saveImage("digit.png", image.NewGray(image.Rect(0, 0, 9, 9)))
	require.NoError(t, os.Symlink("t.csv", d.path("link")))
	job := "--train t.csv --label-column kind --steps 1 "
	d.run(job, "--cpu-profile profile")
	d.run(job, "--cpu-profile profile --save model --checkpoint-dir run")
	model := d.read("model")
	for _, c := range []struct {
		args    string
		code    int
		message string
	}{
		{"--train absent.csv", 1, "--train absent.csv: no such file"},
		{"--train t.csv", 1, `t.csv: the first column, column "height", holds measurements.*--label-column`},
		{job + "--validation-size 1.5", 2, "or a share below 1"},
		{job + "--hidden 4,0", 2, "or one 0 for no hidden layer"},
		{job + "--encoding klingon", 2, "--encoding must be a name such as"},
		{job + "--class-weights 1,0", 2, "must be balanced, or numbers above 0"},
		{job + "--task regress", 1, `line 2, column "Kind": "a" is not a number`},
		{job + "--init model --task regress", 1, "trained with --task classify"},
		{job + "--init model --ignore-columns mass", 1, `takes the column "mass"`},
		{"--train t.csv --label-column mass --task regress --loss clipped", 2, "--loss is for classes"},
		{job + "--patience 2", 2, "need test or validation data"},
		{job + "--patience 2 --eval-every 0", 2, "--patience needs scores"},
		{job + "--validation-size 3 --save-best link", 2, "--save-best would overwrite link"},
		{job + "--save-best new --save new", 2, "would overwrite the file of --save-best"},
		{"predict --weights model --id-column key t.csv", 1, `no column "key" for --id-column`},
		{job + "--test ragged.csv", 1, "--test ragged.csv: line 32 ends at column 2"},
		{"--data-dir .", 1, "no IDX files.*--train"},
		{job + "--data-dir .", 2, "give --train or --data-dir, not both"},
		{"--dataset cifar", 2, `unknown --dataset "cifar"`},
		{job + "--model lenet5", 2, "for images"},
		{job + "--eval-every 5", 2, "need test or validation data"},
		{job + "--target-accuracy 98", 2, "such as 0.98"},
		{job + "--summary-steps 5", 2, "need --summary-dir"},
		{job + "--summary-dir t.csv", 1, "cannot use summary folder t.csv"},
		{job + "--html absent/page.html", 1, "cannot write absent/page.html"},
		{job + "--save link", 2, "--save would overwrite link, which is an input"},
		{job + "--html ./t.csv", 2, "--html would overwrite"},
		{job + "--html new --save ./new", 2, "--html would overwrite the file of --save"},
		{job + "--cpu-profile link", 2, "--cpu-profile would overwrite link"},
		{job + "--init model --cpu-profile model", 2, "--cpu-profile would overwrite model"},
		{job + "--cpu-profile next --report next", 2, "--cpu-profile would overwrite the file of --report"},
		{"--job ps --train t.csv --cpu-profile t.csv", 2, "--cpu-profile would overwrite t.csv"},
		{"eval", 2, "eval needs --weights"},
		{"eval --weights .", 1, "holds no checkpoint"},
		{"eval --weights model --test other.csv", 1, `example 3 has the label "d"`},
		{"eval --weights model --test t.csv --html model", 2, "--html would overwrite model"},
		{"eval --weights model --test t.csv --html t.csv", 2, "--html would overwrite t.csv"},
		{"export --weights run --onnx run/step-0000000000001.safetensors", 2, "--onnx would overwrite"},
		{"predict --weights model", 2, "needs files"},
		{"predict t.csv --weights model", 2, `put "--weights" before the files`},
		{"predict --weights model t.csv digit.png", 1, "digit.png: the model takes features of shape"},
	} {
		stdout, stderr := d.exits(c.code, c.args)
		require.Regexp(t, "(?m)^trainer: .*"+c.message, stderr, c.args)
		require.Empty(t, stdout, c.args)
	}
	require.Equal(t, table, d.read("t.csv"))
	require.Equal(t, model, d.read("model"))
}
