package images_test

import (
	"bytes"
	"image/color"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
	"github.com/trainer/trainer/internal/formats/schema"
)

// folders makes folders, whose paths are separated by commas, with one image in each.
func folders(t *testing.T, paths string) string {
	files := map[string][]byte{}
	for path := range strings.SplitSeq(paths, ",") {
		files[path+"/1.png"] = dot
	}
	return datafiletest.Tree(t, files)
}

var dot = filled(1, 1, color.Black)

// logged returns options whose log is written to the buffer.
func logged() (datafile.Options, *bytes.Buffer) {
	var log bytes.Buffer
	return datafile.Options{Log: slog.New(slog.NewTextHandler(&log, nil))}, &log
}

// labelsOf returns the labels of a part's examples, separated by commas.
func labelsOf(t *testing.T, part datafile.Part, o datafile.Options) string {
	if part == nil {
		return ""
	}
	e, err := part(t.Context(), o)
	require.NoError(t, err)
	return strings.Join(datafiletest.ContentsOf(e).Labels, ",")
}

func TestSplitsAreFoundHoweverTheyAreSpelled(t *testing.T) {
	for train, test := range map[string]string{
		"training_set": "test_set", "seg_train/seg_train": "seg_test/seg_test", "TrainData": "ValidationData",
		"train2017": "val2017", "Training Images": "Hold-out Images", "trainset": "devset", "TRAIN": "eval",
		"cats_train": "test", "archive/data/train": "archive/data/test", "1-train": "2-test",
	} {
		parts, err := datafile.Open(folders(t, train+"/a,"+train+"/b,"+test+"/b"))
		require.NoError(t, err, train)
		require.Equal(t, "a,b", labelsOf(t, parts.Train, datafile.Options{}), train)
		require.Equal(t, "b", labelsOf(t, parts.Test, datafile.Options{}), train)
	}
}

func TestClassesSplitsAndWrappersAreToldApart(t *testing.T) {
	for _, c := range []struct{ paths, train, test, log string }{
		{"photos/a,photos/b,__MACOSX/photos/a", "a,b", "", "going into the only folder"},
		{"car,test,train", "car,test,train", "", "^$"},
		{"test tube/day,train station/night", "test tube,train station", "", "^$"},
		{"car_images/day,train_images/day,train_images/night", "car_images,train_images,train_images", "", "taking a folder as a class"},
		{"train/car,train/train/steam", "car,train", "", "as splits"},
		{"train/a,train/b,test/a/day,test/a/night", "a,b", "a,a", "as splits"},
		{"train/a,train/b,test_set/a,val/b", "a,b", "b", "a further split.*test_set"},
		{"training_set/a,training_set/b,test_set/b,single_prediction", "a,b", "b", "WARN.*single_prediction"},
		{"train_images/a,train_images/b,test_images", "a,b", "", "WARN.*test_images"},
		{"train/a,train/b,test1/unknown", "a,b", "", "WARN.*test1"},
	} {
		parts, err := datafile.Open(folders(t, c.paths))
		require.NoError(t, err, c.paths)
		o, log := logged()
		require.Equal(t, c.train, labelsOf(t, parts.Train, o), c.paths)
		require.Equal(t, c.test, labelsOf(t, parts.Test, o), c.paths)
		require.Regexp(t, c.log, log.String(), c.paths)
	}
}

func TestSplitsWithoutClassesAreNotClasses(t *testing.T) {
	_, err := datafiletest.ReadPath(t, folders(t, "train,test1"), datafile.Options{})
	require.ErrorContains(t, err, "train: it is the training split, but its images have no classes")
}

func TestAnOnlyFolderThatIsAClassOfTheModelIsNoWrapper(t *testing.T) {
	like := schema.Default([]int{1, 1, 1}, 2)
	parts, err := datafile.Open(folders(t, "1/day,1/night"))
	require.NoError(t, err)
	require.Equal(t, "1,1", labelsOf(t, parts.Train, datafile.Options{Like: like}))
}

func TestImagesAreChosenByNameOrByContent(t *testing.T) {
	var bmp bytes.Buffer
	require.NoError(t, imaging.Encode(&bmp, imaging.New(1, 1, color.White), imaging.BMP))
	dir := datafiletest.Tree(t, map[string][]byte{
		"a/1.png": dot, "a/1.png.bak": dot, "a/1.heic": nil, "a/1.NEF": []byte("II*\x00"),
		"b/1.bmp": bmp.Bytes(), "b/2.jpg": bmp.Bytes(), "b/3": bmp.Bytes(), "b/4.jfif": dot,
		"notes/README": []byte("BMI of each patient"),
	})
	o, log := logged()
	e, err := datafiletest.ReadPath(t, dir, o)
	require.NoError(t, err)
	require.Equal(t, []uint8{0, 255, 255, 255, 0}, e.Bytes)
	require.Regexp(t, "formats that trainer does not read.*count=2", log.String())
	require.Regexp(t, "not images of a class.*count=2", log.String())
	require.Regexp(t, "hold no images.*notes", log.String())

	e, err = datafiletest.ReadPath(t, filepath.Join(dir, "b", "3"), datafile.Options{Unlabelled: true})
	require.NoError(t, err)
	require.Equal(t, []uint8{255}, e.Bytes)
}

func TestEveryUnreadableImageIsListedOrSkipped(t *testing.T) {
	dir := datafiletest.Tree(t, map[string][]byte{
		"a/1.png": dot[:len(dot)-20], "a/2.png": filled(1, 1, color.Gray{2}),
		"b/3.heic": []byte("no class may vanish"),
		"c/4.jpg":  nil, "c/5.png": filled(1, 1, color.NRGBA{5, 6, 7, 255}),
	})
	o, log := logged()
	_, err := datafiletest.ReadPath(t, dir, o)
	require.Regexp(t, `3 of its 5 images .* --skip-unreadable:
  .*1.png: a damaged image.*
  .*3.heic: trainer does not read .heic files.*
  .*4.jpg: the file is empty$`, err)

	o.SkipUnreadable = true
	e, err := datafiletest.ReadPath(t, dir, o)
	require.NoError(t, err)
	want := datafiletest.Contents{Shape: []int{3, 1, 1}, Values: []float64{2, 2, 2, 5, 6, 7}, Labels: []string{"a", "c"}}
	require.Equal(t, want, datafiletest.ContentsOf(e))
	require.Equal(t, []string{filepath.Join(dir, "a", "2.png"), filepath.Join(dir, "c", "5.png")}, e.Files)
	require.Equal(t, 3, strings.Count(log.String(), "skipping an image"))
	require.Contains(t, log.String(), "the class is left out")

	_, err = datafiletest.ReadPath(t, datafiletest.Tree(t, map[string][]byte{"a/1.png": nil, "b/2.png": nil}), o)
	require.ErrorContains(t, err, "none of its 2 images can be read")
}
