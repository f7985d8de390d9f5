package images_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
)

func filled(width, height int, c color.Color) []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, imaging.New(width, height, c))
	return file.Bytes()
}

func TestAFolderOfImagesHasAFolderForEachClass(t *testing.T) {
	files := map[string][]byte{
		"Train/cat/a.PNG": filled(2, 1, color.Gray{10}), "Train/cat/more/b.png": filled(2, 1, color.Gray{20}),
		"Train/dog/a.png": filled(2, 1, color.Gray{30}), "test/dog/a.png": filled(2, 1, color.Gray{40}),
		"Train/dog/._a.png": nil, "Train/.cache/a.png": nil, "Train/dog/notes.txt": nil, "Train/logo.png": nil,
	}
	dir := datafiletest.Tree(t, files)
	_ = os.Symlink("..", filepath.Join(dir, "Train/dog/loop")) // not every system lets us
	parts, err := datafile.Open(dir)
	require.NoError(t, err)
	e, err := parts.Train(t.Context(), datafile.Options{})
	require.NoError(t, err)
	require.Equal(t, datafiletest.Contents{Shape: []int{1, 1, 2}, Values: []float64{10, 10, 20, 20, 30, 30}, Labels: []string{"cat", "cat", "dog"}}, datafiletest.ContentsOf(e))
	e, err = parts.Test(t.Context(), datafile.Options{})
	require.NoError(t, err)
	require.Equal(t, []uint8{40, 40}, e.Bytes)
	parts, err = datafile.Open(datafiletest.Tree(t, map[string][]byte{"train/cat/a.png": filled(1, 1, color.Gray{1}), "test/b.png": filled(1, 1, color.Gray{2})}))
	require.NoError(t, err)
	e, err = parts.Scored()(t.Context(), datafile.Options{Unlabelled: true})
	require.NoError(t, err)
	require.Equal(t, []uint8{2, 1}, e.Bytes, "predict leaves no image out")

	files["Train/dog/a.png"] = filled(5, 5, color.NRGBA{1, 2, 3, 255})
	_, err = datafiletest.ReadPath(t, datafiletest.Tree(t, files), datafile.Options{})
	require.Regexp(t, `dog.a.png: it is 5 by 5, but .* is 2 by 1; give --image-size`, err)
	e, err = datafiletest.ReadPath(t, datafiletest.Tree(t, files), datafile.Options{ImageSize: 1})
	require.NoError(t, err)
	require.Equal(t, []uint8{10, 10, 10, 20, 20, 20, 1, 2, 3}, e.Bytes)
}

func TestABadImageIsNamed(t *testing.T) {
	good := filled(2, 2, color.Black)
	claiming := func(side uint32) []byte {
		file := bytes.Clone(good)
		binary.BigEndian.PutUint32(file[16:], side)
		binary.BigEndian.PutUint32(file[20:], side)
		binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
		return file
	}
	for message, file := range map[string][]byte{
		"not a PNG, JPEG, BMP, TIFF, WebP or GIF image": []byte("<html>"), "a damaged image": good[:len(good)-20],
		"the file is truncated": claiming(15_000), "it is 100000 by 100000": claiming(100_000),
	} {
		_, err := datafiletest.ReadPath(t, datafiletest.Tree(t, map[string][]byte{"a/1.png": good, "b/2.png": file}), datafile.Options{})
		require.ErrorContains(t, err, "2.png: "+message)
	}
	_, err := datafiletest.ReadPath(t, datafiletest.Tree(t, map[string][]byte{"train.csv": []byte("size,label\n1,rose\n")}), datafile.Options{})
	require.ErrorContains(t, err, "--train")
}
