package idx_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
)

var (
	images = datafiletest.IDX(8, datafiletest.Twelve, 2, 2, 3)
	labels = datafiletest.IDX(8, []uint8{1, 2}, 2)
)

func TestIDXIsFoundInEveryArrangement(t *testing.T) {
	for _, patterns := range [][]string{
		{"P-K-idxN-ubyte"}, {"P-K.idxN-ubyte.gz"}, {"P-K-idxN-ubyte/P-K-idxN-ubyte"}, {"P-K-idxN-ubyte/P-K.idxN-ubyte", "P-K.idxN-ubyte"},
		{"MNIST/raw/P-K-idxN-ubyte", "MNIST/raw/P-K-idxN-ubyte.gz"}, {"raw/P-K-idxN-ubyte"}, {"kuzushiji_P-K-IDXN-UBYTE", "._P-K-idxN-ubyte"},
		{"archive/mnist/P-K-idxN-ubyte", "__MACOSX/archive/mnist/._P-K-idxN-ubyte"}, {"data/MNIST/raw/P-K-idxN-ubyte"},
	} {
		for _, test := range []string{"t10k", "test"} {
			files := map[string][]byte{}
			for _, pattern := range patterns {
				for _, part := range []string{"train", test} {
					files[strings.NewReplacer("P", part, "K", "images", "idxN", "idx3", "IDXN", "IDX3").Replace(pattern)] = datafiletest.Gzip(images)
					files[strings.NewReplacer("P", part, "K", "labels", "idxN", "idx1", "IDXN", "IDX1").Replace(pattern)] = labels
				}
			}
			parts, err := datafile.Open(datafiletest.Tree(t, files))
			require.NoError(t, err, patterns)
			for _, part := range []datafile.Part{parts.Train, parts.Test} {
				e, err := part(t.Context(), datafile.Options{})
				require.NoError(t, err, patterns)
				require.Equal(t, datafiletest.TwoImages, datafiletest.ContentsOf(e), patterns)
			}
		}
	}
}

func TestOneOfSeveralEMNISTSetsIsReadUpright(t *testing.T) {
	transposed := datafiletest.IDX(8, []uint8{0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11}, 2, 3, 2)
	dir := datafiletest.Tree(t, map[string][]byte{
		"emnist-letters-train-images-idx3-ubyte": transposed, "emnist-letters-train-labels-idx1-ubyte.gz": datafiletest.Gzip(labels),
		"emnist-letters-mapping.txt": []byte("1 65 97\r\n2 66 98\r\n"), "emnist-digits-train-images-idx3-ubyte": transposed,
	})
	_, err := datafile.Open(dir)
	require.ErrorContains(t, err, `several data sets, ["emnist-digits-*" "emnist-letters-*"]`)
	_, err = datafiletest.ReadPath(t, filepath.Join(dir, "emnist-digits-train-images-idx3-ubyte"), datafile.Options{})
	require.ErrorContains(t, err, "emnist-digits-train-labels-idx1-ubyte is missing")
	e, err := datafiletest.ReadPath(t, filepath.Join(dir, "emnist-letters-train-images-idx3-ubyte"), datafile.Options{})
	require.NoError(t, err)
	require.Equal(t, datafiletest.TwoImages, datafiletest.ContentsOf(e))
	require.Equal(t, map[string]string{"1": "A", "2": "B"}, e.Names)
	require.Len(t, e.Classes, 2)
}

func TestQMNISTsLabelIsTheFirstOfEightColumns(t *testing.T) {
	for name, rows := range map[string][]int32{
		"QMNIST":  {1, 4, 2578, 69, 31, 279260, 0, 0, 2, 0, 359, 55, 32, 41189, 0, 0},
		"one-hot": {0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0},
	} {
		dir := datafiletest.Tree(t, map[string][]byte{
			"qmnist-train-images-idx3-ubyte":  images,
			"qmnist-train-labels-idx2-int.gz": datafiletest.Gzip(datafiletest.IDX(0xC, rows, 2, 8)),
		})
		e, err := datafiletest.ReadPath(t, dir, datafile.Options{})
		require.NoError(t, err, name)
		require.Equal(t, datafiletest.TwoImages, datafiletest.ContentsOf(e), name)
	}
}
