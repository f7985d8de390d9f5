// Package array is what the readers of IDX and NumPy files share. It reads the numbers
// that follow a header, and turns arrays into features and labels.
package array

import (
	"fmt"
	"io"
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

const (
	// maxDeflateRatio is the most that data compressed with deflate can expand.
	maxDeflateRatio = 1032
	chunkBytes      = 1 << 16
)

// An Array is the contents of an IDX or NumPy file, in row-major order.
type Array struct {
	// Name is where it came from, for messages.
	Name  string
	Shape []int
	raw.Values
	// Words takes the place of Values in an array of text.
	Words []string
}

// CheckClaim refuses a header's shape if the stream cannot hold that many elements.
func (a *Array) CheckClaim(s *raw.Stream, elementBytes int) error {
	if len(a.Shape) == 0 || slices.Min(a.Shape) < 1 {
		return fmt.Errorf("it holds no examples: its shape is %v", a.Shape)
	}
	// The product is a float, so that it cannot overflow.
	claimed := float64(elementBytes)
	for _, n := range a.Shape {
		claimed *= float64(n)
	}
	possible := float64(s.Size)
	if s.Compressed {
		possible *= maxDeflateRatio
	}
	if claimed > possible {
		return fmt.Errorf("%w: its header claims shape %v", raw.ErrTruncated, a.Shape)
	}
	if err := raw.CheckSize(claimed, float64(s.Size)); err != nil {
		return fmt.Errorf("its header claims shape %v: %w", a.Shape, err)
	}
	return nil
}

// ReadNumbers fills the array's shape with the numbers that follow a header. They must
// be all that is left of the stream.
func (a *Array) ReadNumbers(s *raw.Stream, element Element) error {
	if err := a.CheckClaim(s, element.Size); err != nil {
		return err
	}
	total := graph.Size(a.Shape)
	buffer := make([]byte, min(total*element.Size, chunkBytes))
	for a.Count() < total {
		bytesLeft := (total - a.Count()) * element.Size
		chunk := buffer[:min(len(buffer), bytesLeft)]
		if _, err := io.ReadFull(s, chunk); err != nil {
			return raw.AsTruncation(err)
		}
		if err := a.Reserve(len(chunk)/element.Size, total, s.Size); err != nil {
			return err
		}
		if err := a.addChunk(chunk, element); err != nil {
			return err
		}
	}
	return a.CheckEnd(s)
}

func (a *Array) addChunk(chunk []byte, element Element) error {
	if element.Kind == Unsigned && element.Size == 1 {
		a.Bytes = append(a.Bytes, chunk...)
		return nil
	}
	for ; len(chunk) > 0; chunk = chunk[element.Size:] {
		if err := a.Add(element.decode(chunk)); err != nil {
			return fmt.Errorf("value %d: %w", a.Count()+1, err)
		}
	}
	return nil
}

// CheckEnd refuses a stream that goes on after the array. Reading to the end also
// verifies a compressed file's checksum.
func (a *Array) CheckEnd(s *raw.Stream) error {
	extra, err := io.Copy(io.Discard, io.LimitReader(s, 1))
	if err != nil {
		return raw.AsTruncation(err)
	}
	if extra > 0 {
		return fmt.Errorf("it holds more data than its header's shape %v", a.Shape)
	}
	return nil
}

// KeepFirstColumn makes an array of numbers with two axes into its first column.
func (a *Array) KeepFirstColumn() {
	width := a.Shape[1]
	a.Bytes = firstOfEachRow(a.Bytes, width)
	a.Floats = firstOfEachRow(a.Floats, width)
	a.Shape = a.Shape[:1]
}

func firstOfEachRow[T any](values []T, width int) []T {
	var column []T
	for row := range slices.Chunk(values, width) {
		column = append(column, row[0])
	}
	return column
}

// Transpose reorders the last len(axes) axes in place, as NumPy's transpose does.
// They are numbered from the first of them.
func (a *Array) Transpose(axes ...int) {
	blockShape := a.Shape[len(a.Shape)-len(axes):]
	sizes := make([]int, len(axes))
	strides := make([]int, len(axes))
	for i, axis := range axes {
		sizes[i] = blockShape[axis]
		strides[i] = graph.Size(blockShape[axis+1:])
	}
	transposeBlocks(a.Bytes, sizes, strides)
	transposeBlocks(a.Floats, sizes, strides)
	copy(blockShape, sizes)
}

// transposeBlocks rearranges each block of values into the shape sizes. One step along
// an axis of the new block is strides[axis] values in the old one.
func transposeBlocks[T any](values []T, sizes, strides []int) {
	var old []T
	index := make([]int, len(sizes))
	for block := range slices.Chunk(values, graph.Size(sizes)) {
		old = append(old[:0], block...)
		from := 0
		for i := range block {
			block[i] = old[from]
			// Step along the last axis, and carry into earlier ones.
			for axis := len(sizes) - 1; axis >= 0; axis-- {
				index[axis]++
				from += strides[axis]
				if index[axis] < sizes[axis] {
					break
				}
				index[axis] = 0
				from -= sizes[axis] * strides[axis]
			}
		}
	}
}
