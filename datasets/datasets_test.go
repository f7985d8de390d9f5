package datasets_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
)

const trainImages = "train-images-idx3-ubyte"

func idx(data []byte, shape ...uint32) []byte {
	header, _ := binary.Append([]byte{0, 0, 8, byte(len(shape))}, binary.BigEndian, shape)
	return append(header, data...)
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func folder() fstest.MapFS {
	return fstest.MapFS{
		trainImages:               {Data: idx([]byte{0, 51, 102, 153, 204, 255}, 2, 1, 3)},
		"train-labels-idx1-ubyte": {Data: idx([]byte{0, 1}, 2)},
		"t10k-images-idx3-ubyte":  {Data: idx([]byte{1, 2, 3}, 1, 1, 3)},
		"t10k-labels-idx1-ubyte":  {Data: idx([]byte{2}, 1)},
	}
}

func TestIDXIsReadUnderItsUsualNamesGzippedOrNot(t *testing.T) {
	for _, spell := range []*strings.Replacer{strings.NewReplacer(), strings.NewReplacer("ubyte", "ubyte.gz"), strings.NewReplacer("-idx", ".idx")} {
		for _, pack := range []func([]byte) []byte{bytes.Clone, zipped} {
			dir := fstest.MapFS{}
			for name, file := range folder() {
				dir[spell.Replace(name)] = &fstest.MapFile{Data: pack(file.Data)}
			}
			data, err := datasets.ReadIDX(dir)
			require.NoError(t, err)
			require.Equal(t, datasets.Shape{Input: []int{1, 1, 3}, Target: []int{3}, OneHot: true}, data.Train.Shape())
			require.Equal(t, []int{2, 1}, []int{data.Train.Len(), data.Test.Len()})
			x, y := make([]float32, 3), make([]float32, 3)
			require.NoError(t, data.Train.Example(1, x, y))
			require.Equal(t, []float32{0.6, 0.8, 1, 0, 1, 0}, append(x, y...))
		}
	}
}

func TestABadIDXFileIsNamedWithItsFault(t *testing.T) {
	good := folder()[trainImages].Data
	corrupt := zipped(good)
	corrupt[len(corrupt)-6] ^= 1
	for _, c := range []struct {
		data    []byte
		message string
	}{
		{nil, "truncated"}, {good[:20], "truncated"}, {zipped(good)[:25], "truncated"}, {zipped(good[:20]), "truncated"},
		{corrupt, "checksum"},
		{[]byte("<!DOCTYPE html><title>404</title>"), `not an IDX file.*"<!DO"`},
		{zipped(idx(nil, 1<<31, 1<<31, 1<<31)), "its header claims"},
		{idx(nil, 0, 1, 3), "no examples"},
		{append(slices.Clone(good), 0), "more data than its header"},
		{idx(make([]byte, 9), 3, 1, 3), "has 3 images, but train-labels-idx1-ubyte has 2 labels"},
		{idx(make([]byte, 6), 2, 3, 1), `has images of size \[3 1\]`},
	} {
		dir := folder()
		dir[trainImages].Data = c.data
		_, err := datasets.ReadIDX(dir)
		require.Error(t, err, c.message)
		require.Regexp(t, trainImages+".*"+c.message, err.Error())
	}
}

func FuzzReadIDX(f *testing.F) {
	f.Add(folder()[trainImages].Data)
	f.Add(zipped(folder()[trainImages].Data))
	f.Fuzz(func(t *testing.T, images []byte) {
		dir := folder()
		dir[trainImages].Data = images
		if data, err := datasets.ReadIDX(dir); err == nil {
			require.NoError(t, data.Train.Example(data.Train.Len()-1, make([]float32, 3), make([]float32, 3)))
		}
	})
}

func TestTensorsAreReadInTheirLogicalOrderOrRefused(t *testing.T) {
	inputs := tensor.New(tensor.WithShape(3, 2), tensor.WithBacking([]float32{1, 2, 3, 4, 5, 6}))
	require.NoError(t, inputs.T())
	source, err := datasets.FromTensors(inputs, tensor.New(tensor.WithBacking([]float32{7, 8})))
	require.NoError(t, err)
	x, y := make([]float32, 3), make([]float32, 1)
	require.NoError(t, source.Example(1, x, y))
	require.Equal(t, []float32{2, 4, 6, 8}, append(x, y...))

	_, err = datasets.FromTensors(inputs, tensor.New(tensor.WithBacking([]float64{7, 8})))
	require.ErrorContains(t, err, "only float32")
	_, err = datasets.FromTensors(inputs, nil)
	require.ErrorContains(t, err, "nil")
	_, err = datasets.FromLabels(inputs, []int{0}, 2)
	require.ErrorContains(t, err, "do not count the same")
	_, err = datasets.FromLabels(inputs, []int{0, 2}, 2)
	require.ErrorContains(t, err, "example 1 has label 2")
}

func ExampleFromLabels() {
	points := tensor.New(tensor.WithShape(4, 2), tensor.WithBacking([]float32{0, 0, 0, 1, 1, 0, 1, 1}))
	xor, err := datasets.FromLabels(points, []int{0, 1, 1, 0}, 2)
	fmt.Println(xor.Len(), xor.Shape(), err)
	// Output: 4 {[2] [2] true} <nil>
}
