// Package numpy reads NumPy's files. A .npy file holds one array, and a .npz file is a
// zip archive of named .npy files.
package numpy

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/datafile/array"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/support/plain"
)

// Magic is how a .npy file starts.
const Magic = "\x93NUMPY"

// stringBytes is what a Go string takes, apart from its text.
const stringBytes = 16

var (
	// numberType matches a type such as '<f4', and captures its byte order and the rest.
	numberType = regexp.MustCompile(`^'([<>|=]?)(b1|[ui][1248]|f[248])'$`)
	// textType matches a type such as '<U12', and captures its byte order, its letter and its length.
	textType = regexp.MustCompile(`^'([<>|=]?)([US])([1-9][0-9]{0,2})'$`)
)

// Part reads a .npy file, which can hold features only.
func Part(file raw.File) raw.Part {
	return func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
		e, err := readFeatures(ctx, file, o)
		return e, raw.WithPath(file.Path(), err)
	}
}

func readFeatures(ctx context.Context, file raw.File, o raw.Options) (*raw.Examples, error) {
	if !o.Unlabelled {
		return nil, errors.New("a .npy file has no labels; use numpy.savez(FILE, x=features, y=labels)")
	}
	stream, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	a, err := readArray(file.Path(), stream)
	if err != nil {
		return nil, err
	}
	return a.AsFeatures(file.Path())
}

// readArray reads the contents of a .npy file, which messages call name.
func readArray(name string, stream *raw.Stream) (*array.Array, error) {
	h, err := readHeader(stream)
	if err != nil {
		return nil, err
	}
	a := &array.Array{Name: name, Shape: h.shape}
	if textType.MatchString(h.dataType) {
		return a, readWords(a, stream, h.dataType)
	}
	element, err := parseNumberType(h.dataType)
	if err != nil {
		return nil, err
	}
	if err := a.ReadNumbers(stream, element); err != nil {
		return nil, err
	}
	if h.columnMajor {
		toRowMajor(a)
	}
	return a, nil
}

// byteOrder takes the first character of a type. Without one, the order is that of the
// machine that wrote the file, which is all but certain to be little-endian.
func byteOrder(mark string) binary.ByteOrder {
	if mark == ">" {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func parseNumberType(text string) (array.Element, error) {
	match := numberType.FindStringSubmatch(text)
	if match == nil {
		return array.Element{}, fmt.Errorf("its type is %.40s; save it with astype(float), or astype(str) for words",
			plain.Text(text))
	}
	order, code := match[1], match[2]
	element := array.Element{
		Kind:  array.Kind(code[0]),
		Size:  int(code[1] - '0'),
		Order: byteOrder(order),
	}
	if code == "b1" {
		element.Kind = array.Unsigned // A boolean is a byte that is 0 or 1.
	}
	return element, nil
}

// toRowMajor rearranges an array that was stored in column-major order. Such values are
// those of the transposed array in row-major order.
func toRowMajor(a *array.Array) {
	slices.Reverse(a.Shape)
	axes := make([]int, len(a.Shape))
	for i := range axes {
		axes[i] = len(axes) - 1 - i
	}
	a.Transpose(axes...)
}

// readWords fills an array of text. Every word has the same room, and is padded with zeros.
func readWords(a *array.Array, stream *raw.Stream, dataType string) error {
	match := textType.FindStringSubmatch(dataType)
	order := byteOrder(match[1])
	isUTF32 := match[2] == "U"
	wordBytes, _ := strconv.Atoi(match[3])
	if isUTF32 {
		wordBytes *= 4
	}
	if err := a.CheckClaim(stream, wordBytes); err != nil {
		return err
	}
	count := graph.Size(a.Shape)
	words, err := raw.Grow[string](nil, count, stringBytes)
	if err != nil {
		return err
	}
	stored := make([]byte, wordBytes)
	for range count {
		if _, err := io.ReadFull(stream, stored); err != nil {
			return raw.AsTruncation(err)
		}
		text := stored
		if isUTF32 {
			text = toUTF8(stored, order)
		}
		words = append(words, string(bytes.TrimRight(text, "\x00")))
	}
	a.Words = words
	return a.CheckEnd(stream)
}

func toUTF8(utf32 []byte, order binary.ByteOrder) []byte {
	var text []byte
	for character := range slices.Chunk(utf32, 4) {
		text = utf8.AppendRune(text, rune(order.Uint32(character)))
	}
	return text
}
