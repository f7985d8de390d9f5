package numpy_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/array"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
	"github.com/trainer/trainer/internal/data/datafile/numpy"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

var twelve = datafiletest.Twelve

func TestNumPyArraysAreReadInTheirLogicalOrder(t *testing.T) {
	x, y := datafiletest.NPY("|u1", "False", "(2, 2, 3)", twelve), datafiletest.NPY("<i8", "False", "(2,)", []int64{1, 2})
	for name, members := range map[string]map[string][]byte{
		"Keras":   {"x_train.npy": x, "y_train.npy": y},
		"unnamed": {"arr_0.npy": x, "arr_1.npy": datafiletest.NPY("<f4", "False", "(2, 1)", []float32{1, 2})},
		"Fortran": {"X.npy": datafiletest.NPY("<i2", "True", "(2, 2, 3)", []int16{0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11}), "y.npy": y},
		"channel": {"x.npy": datafiletest.NPY("|u1", "False", "(2, 2, 3, 1)", twelve), "y.npy": y},
		"one-hot": {"x.npy": x, "y.npy": datafiletest.NPY("|b1", "False", "(2, 3)", []uint8{0, 1, 0, 0, 0, 1})},
		"words":   {"x.npy": x, "y.npy": datafiletest.NPY("<U2", "False", "(2,)", []int32{'1', 0, '2', 0})},
	} {
		e, err := datafiletest.ReadBytes(t, datafiletest.NPZ(members), datafile.Options{})
		require.NoError(t, err, name)
		require.Equal(t, datafiletest.TwoImages, datafiletest.ContentsOf(e), name)
	}
	parts, err := datafile.Open(filepath.Join(datafiletest.Tree(t, map[string][]byte{"f": datafiletest.NPZ(map[string][]byte{"x_val.npy": x, "y_val.npy": y})}), "f"))
	require.NoError(t, err)
	e, err := parts.Test(t.Context(), datafile.Options{})
	require.NoError(t, err)
	require.Equal(t, datafiletest.TwoImages, datafiletest.ContentsOf(e))

	e, err = datafiletest.ReadBytes(t, datafiletest.NPY("|u1", "False", "(1, 2, 2, 3)", twelve), datafile.Options{Unlabelled: true})
	require.NoError(t, err)
	require.Equal(t, datafiletest.Contents{Shape: []int{3, 2, 2}, Values: []float64{0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11}}, datafiletest.ContentsOf(e))

	for message, members := range map[string]map[string][]byte{
		"array y_train: it is missing":   {"x_train.npy": x},
		"no array named x_train":         {"weights.npy": x},
		"save it as CSV":                 {"[Content_Types].xml": nil},
		"array y: its type is '|O'":      {"x.npy": x, "y.npy": datafiletest.NPY("|O", "False", "(2,)", twelve)},
		"array x: value 2: NaN is not":   {"x.npy": datafiletest.NPY("<f8", "False", "(2, 1)", []float64{1, math.NaN()}), "y.npy": y},
		"array x: the file is truncated": {"x.npy": x[:len(x)-1], "y.npy": y},
		"its header is damaged":          {"x.npy": x[:20], "y.npy": y},
		"has 2 images, but":              {"x.npy": x, "y.npy": datafiletest.NPY("|u1", "False", "(12,)", twelve)},
	} {
		_, err := datafiletest.ReadBytes(t, datafiletest.NPZ(members), datafile.Options{})
		require.ErrorContains(t, err, message)
	}
}

// withHeader returns a .npy file of that version.
func withHeader(version byte, header string, values []byte) []byte {
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(header)))
	if version == 1 {
		length = length[:2]
	}
	return slices.Concat([]byte(numpy.Magic), []byte{version, 0}, length, []byte(header), values)
}

func TestAHeaderMayBeSpelledAsAnyWriterDoes(t *testing.T) {
	for writer, header := range map[string]string{
		"NumPy":          "{'descr': '|u1', 'fortran_order': False, 'shape': (2, 2, 3), }     \n",
		"ndarray-npy":    "{'descr': '|u1', 'fortran_order': False, 'shape': (2, 2, 3)}\n",
		"Python 2":       "{'descr': '|u1', 'fortran_order': False, 'shape': (2L, 2L, 3L), }\n",
		"another order":  "{'shape': (2, 2, 3,), 'fortran_order': False, 'descr': '<u1'}\n",
		"no spaces":      "{'descr':'u1','fortran_order':False,'shape':(2,2,3)}\n",
		"double quotes":  `{"descr": "=u1", "fortran_order": False, "shape": (2, 2, 3)}`,
		"several spaces": "{ 'descr' : '|u1' ,\n 'fortran_order' : False ,\n 'shape' : ( 2 , 2 , 3 ) }\n",
	} {
		for _, version := range []byte{1, 2, 3} {
			e, err := datafiletest.ReadBytes(t, withHeader(version, header, twelve), datafile.Options{Unlabelled: true})
			require.NoError(t, err, writer, version)
			require.Equal(t, []int{1, 2, 3}, e.Shape, writer, version)
			require.Equal(t, twelve, e.Bytes, writer, version)
		}
	}
}

func TestAHeaderThatCannotBeFollowedIsExplained(t *testing.T) {
	for message, file := range map[string][]byte{
		"version 4 of NumPy's format": withHeader(4, "{}", twelve),
		"it must give descr":          withHeader(1, "{'descr': '|u1', 'shape': (2, 6)}", twelve),
		`has the size "six"`:          withHeader(1, "{'descr': '|u1', 'fortran_order': False, 'shape': (2, six)}", twelve),
		"its type is [('a', '<f4')]":  withHeader(3, "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (3,)}", twelve),
	} {
		_, err := datafiletest.ReadBytes(t, file, datafile.Options{Unlabelled: true})
		require.ErrorContains(t, err, message)
	}
}

func TestWordsAreReadInEveryEncoding(t *testing.T) {
	x := datafiletest.NPY("|u1", "False", "(2, 6)", twelve)
	for dataType, values := range map[string]any{
		"<U3": []rune("été猫\x00\x00"),
		">U3": []rune("été猫\x00\x00"),
		"|S5": []byte("été猫\x00\x00"),
	} {
		file := datafiletest.NPZ(map[string][]byte{"x.npy": x, "y.npy": datafiletest.NPY(dataType, "False", "(2,)", values)})
		e, err := datafiletest.ReadBytes(t, file, datafile.Options{})
		require.NoError(t, err, dataType)
		require.Equal(t, []string{"été", "猫"}, datafiletest.ContentsOf(e).Labels, dataType)
	}
}

func FuzzNPY(f *testing.F) {
	f.Add(datafiletest.NPY("|u1", "True", "(2, 2, 3)", twelve))
	f.Add(datafiletest.NPY("<U1", "False", "(3,)", twelve))
	f.Add([]byte(numpy.Magic + "\x01\x00\x38\x00{'descr': <U1, 'fortran_order': False, 'shape': (1,), }\nabcd"))
	f.Add(datafiletest.NPY(">f4", "False", "(1, 1, 1, 3)", twelve))
	f.Fuzz(func(t *testing.T, data []byte) {
		stream := raw.NewStream(t.Context(), io.NopCloser(bytes.NewReader(data)), int64(len(data)))
		a, err := numpy.ReadArray("f", stream)
		if err != nil {
			return
		}
		require.Equal(t, graph.Size(a.Shape), a.Count()+len(a.Words))
		if e, err := a.AsFeatures("f"); err == nil && array.Label(e, a) == nil {
			require.Len(t, e.Labels, e.Len())
		}
	})
}
