package weights

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/nlpodyssey/safetensors"
)

// The library takes and gives a whole file at once. This file reads and writes just the
// header, for files whose tables must stay on the disk.

// A header lists a file's tensors.
type header struct {
	tensors  map[string]safetensors.TensorInfo
	metadata map[string]string
	// dataBytes is the size of what follows the header.
	dataBytes uint64
}

func newHeader(metadata map[string]string) *header {
	return &header{tensors: map[string]safetensors.TensorInfo{}, metadata: metadata}
}

// add places a tensor after the others.
func (h *header) add(name string, dtype safetensors.DType, shape []uint64, size uint64) {
	offsets := [2]uint64{h.dataBytes, h.dataBytes + size}
	h.tensors[name] = safetensors.TensorInfo{DType: dtype, Shape: shape, DataOffsets: offsets}
	h.dataBytes += size
}

// lengthBytes is the size of the number with which a file starts, which is its header's length.
const lengthBytes = 8

// encode returns all that comes before the tensors' data.
func (h *header) encode() ([]byte, error) {
	entries := map[string]any{}
	if h.metadata != nil {
		entries["__metadata__"] = h.metadata
	}
	for name, info := range h.tensors {
		entries[name] = info
	}
	text, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}
	const alignment = 8
	text = append(text, bytes.Repeat([]byte(" "), -len(text)&(alignment-1))...)
	if len(text) > maxHeaderBytes {
		return nil, errLongHeader(uint64(len(text)))
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}

func errLongHeader(length uint64) error {
	return fmt.Errorf("the list of its tensors takes %d bytes, and safetensors allows %d", length, maxHeaderBytes)
}

// readHeader returns a file's header and the rest of the file. It returns nil if the file
// does not start with a header. Parse can then say why.
func readHeader(file io.ReaderAt, size int64) (*header, *io.SectionReader) {
	var length uint64
	err := binary.Read(io.NewSectionReader(file, 0, lengthBytes), binary.LittleEndian, &length)
	if err != nil || length > maxHeaderBytes || lengthBytes+int64(length) > size {
		return nil, nil
	}
	var parsed safetensors.Metadata
	if json.NewDecoder(io.NewSectionReader(file, lengthBytes, int64(length))).Decode(&parsed) != nil {
		return nil, nil
	}
	start := lengthBytes + int64(length)
	h := newHeader(parsed.Metadata())
	h.dataBytes = uint64(size - start)
	for name, info := range parsed.Tensors() {
		h.tensors[name] = *info
	}
	return h, io.NewSectionReader(file, start, size-start)
}

// names lists the tensors in order of name.
func (h *header) names() []string { return slices.Sorted(maps.Keys(h.tensors)) }

// check refuses a file whose tensors do not lie within it, or do not add up to its size.
func (h *header) check() error {
	total := uint64(0)
	for _, info := range h.tensors {
		from, to := info.DataOffsets[0], info.DataOffsets[1]
		if from > to || to > h.dataBytes {
			return fmt.Errorf("%w (a tensor lies past its end)", ErrDamaged)
		}
		total += to - from
	}
	if total != h.dataBytes {
		return fmt.Errorf("%w (its size is not that of its tensors)", ErrDamaged)
	}
	return nil
}

// section returns a tensor's bytes, given all that follows the header.
func (h *header) section(data io.ReaderAt, name string) *io.SectionReader {
	offsets := h.tensors[name].DataOffsets
	return io.NewSectionReader(data, int64(offsets[0]), int64(offsets[1]-offsets[0]))
}
