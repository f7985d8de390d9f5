package weights

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/nlpodyssey/safetensors"
	"github.com/x448/float16"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/support/memory"
)

// Errors that say why a file cannot be used.
var (
	ErrDamaged = errors.New("not a whole safetensors file")
	ErrNewer   = errors.New("written by a newer version of trainer")
)

// A File is a parsed safetensors file, ours or anyone's.
type File struct {
	safetensors.SafeTensors
	// Metadata has the descriptions of the model and the data, wherever the file keeps them.
	Metadata map[string]string
	// OnDisk has the tensors of tables, by name. The embedded SafeTensors lacks them.
	OnDisk map[string]OnDisk
}

// Read parses the file at path. Its errors do not name it. It leaves the file's own tables
// on the disk, and also any tensors that have the given names.
func Read(path string, tables ...string) (*File, error) {
	file, size, err := open(path)
	if err != nil {
		return nil, err
	}
	h, data := readHeader(file, size)
	if h == nil {
		// Its start is enough for Parse to say what is wrong, and the rest may not fit in memory.
		const startBytes = 1 << 20
		size = min(size, startBytes)
	} else if left := tensorsToLeave(h, tables); len(left) > 0 {
		return readLeaving(h, data, left) // The file stays open until it is garbage.
	}
	defer closeUnchanged(file)
	if err := memory.Check("the file", 2*int(size)); err != nil {
		return nil, err
	}
	raw := make([]byte, size)
	if _, err := io.ReadFull(file, raw); err != nil {
		return nil, err
	}
	return Parse(raw)
}

func open(path string) (file *os.File, size int64, err error) {
	// To open a pipe could wait for ever.
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, errors.Unwrap(err)
	}
	if !info.Mode().IsRegular() {
		return nil, 0, errors.New("it is not a regular file")
	}
	file, err = os.Open(path)
	if err != nil {
		return nil, 0, errors.Unwrap(err)
	}
	// A job may have replaced the file since the first look.
	size, err = file.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	return file, size, err
}

// Parse is Read for a file's bytes.
func Parse(raw []byte) (*File, error) {
	_, header, err := safetensors.ReadMetadata(raw)
	if err != nil {
		return nil, fmt.Errorf("%w (%s)", ErrDamaged, whyUnreadable(raw, err))
	}
	// The library's own check of the total size can overflow.
	for _, t := range header.Tensors() {
		if t.DataOffsets[1] > uint64(len(raw)) {
			return nil, fmt.Errorf("%w (a tensor lies past its end)", ErrDamaged)
		}
	}
	f := &File{Metadata: header.Metadata()}
	if version, _ := strconv.Atoi(f.Metadata[versionKey]); version > newestVersion {
		return nil, fmt.Errorf("%w, in format %d, and this one reads up to %d", ErrNewer, version, newestVersion)
	}
	f.SafeTensors, err = safetensors.Deserialize(raw)
	if err != nil {
		return nil, err
	}
	for _, name := range f.SafeTensors.Names() {
		if f.describes(name) {
			view, _ := f.Tensor(name)
			f.Metadata[name] = string(view.Data())
		}
	}
	return f, nil
}

// whyUnreadable names the formats that people take for safetensors, and gives the remedy.
func whyUnreadable(raw []byte, cause error) string {
	const convert = "load the model in PyTorch, and write its weights with " +
		`safetensors.torch.save_file(model.state_dict(), "model.safetensors")`
	starts := func(magic string) bool { return bytes.HasPrefix(raw, []byte(magic)) }
	switch {
	case len(raw) <= 8, raw[8] == '{':
		return cause.Error()
	case isTorchSave(raw):
		return "it is a file that PyTorch's torch.save wrote: " + convert
	case starts("PK\x03\x04"):
		return "it is a zip archive, such as a .pt file of PyTorch's: " + convert
	case starts("\x80"):
		return "it is a Python pickle: load it there, and write its arrays with safetensors.numpy.save_file"
	case starts("\x08"):
		return "it seems to be an ONNX model, which trainer writes but does not read: give the file that --save wrote"
	case starts("\x89HDF"):
		return "it is an HDF5 file, such as Keras writes: save its tensors as safetensors"
	case starts("version https://git-lfs"):
		return "it is a Git LFS pointer: fetch the file itself with git lfs pull"
	}
	return "it does not start as one does"
}

// isTorchSave recognises both forms of PyTorch's files, by what comes near their start.
func isTorchSave(raw []byte) bool {
	// The old form is a series of pickles, and the first holds only this number.
	const magicNumber = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
	start := string(raw[:min(len(raw), 512)])
	if strings.HasPrefix(start, "\x80") {
		return strings.Contains(start, magicNumber)
	}
	// Since PyTorch 1.6 it is a zip archive, whose first member is data.pkl.
	return strings.HasPrefix(start, "PK\x03\x04") && strings.Contains(start, "/data.pkl")
}

// describes reports whether a tensor of that name holds a description, and not numbers.
func (f *File) describes(name string) bool {
	return f.Metadata[versionKey] == strconv.Itoa(newestVersion) && slices.Contains(descriptionKeys, name)
}

// Names lists the tensors of numbers that have been read.
func (f *File) Names() []string { return slices.DeleteFunc(f.SafeTensors.Names(), f.describes) }

// CheckMetadata refuses a version, or a key of ours, that this code does not know.
// The caller knows the keys in others.
func (f *File) CheckMetadata(others ...string) error {
	version, stated := f.Metadata[versionKey]
	if stated && version != strconv.Itoa(firstVersion) && version != strconv.Itoa(newestVersion) {
		return fmt.Errorf("this version of trainer does not know the format %.40q", version)
	}
	known := slices.Concat([]string{versionKey, tablesKey}, descriptionKeys, others)
	for _, key := range slices.Sorted(maps.Keys(f.Metadata)) {
		if strings.HasPrefix(key, keyPrefix) && !slices.Contains(known, key) {
			return fmt.Errorf("this version of trainer does not know its metadata %.80q", key)
		}
	}
	return nil
}

// Model returns the forward pass that the metadata describes.
func (f *File) Model() (*graph.Model, error) {
	description, ok := f.Metadata[modelKey]
	if !ok {
		return nil, errors.New("it does not describe its model, so it can only be the starting weights of a job")
	}
	model, err := graph.DecodeModel(description)
	if err != nil {
		return nil, fmt.Errorf("its model: %w", err)
	}
	return model, nil
}

// Append adds to flat the weights of the layout, each read under name(weight).
func (f *File) Append(flat []float32, layout graph.Layout, name func(weight string) string) ([]float32, error) {
	for _, w := range layout {
		view, ok := f.Tensor(name(w.Name))
		if !ok {
			return nil, fmt.Errorf("it has no tensor %q", name(w.Name))
		}
		if want := (Tensor{Weight: w}).Shape(); !slices.Equal(view.Shape(), want) {
			return nil, fmt.Errorf("%s has shape %v, but the model needs %v", name(w.Name), view.Shape(), want)
		}
		values, err := decode(view, w.Len())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name(w.Name), err)
		}
		if w.Transposed {
			values = transposed(values, w.Shape[1], w.Shape[0])
		}
		flat = append(flat, values...)
	}
	return flat, nil
}

func decode(view safetensors.TensorView, n int) ([]float32, error) {
	values, raw := make([]float32, n), view.Data()
	switch view.DType() {
	case safetensors.F32:
		copy(floats.Bytes(values), raw)
	case safetensors.F64:
		for i := range values {
			values[i] = float32(math.Float64frombits(binary.LittleEndian.Uint64(raw[8*i:])))
		}
	case safetensors.F16:
		for i := range values {
			values[i] = float16.Frombits(binary.LittleEndian.Uint16(raw[2*i:])).Float32()
		}
	case safetensors.BF16:
		for i := range values {
			values[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(raw[2*i:])) << 16)
		}
	default:
		return nil, fmt.Errorf("its type is %v, not floating point", view.DType())
	}
	if !floats.Finite(values...) {
		return nil, errors.New("it holds a NaN or an infinity")
	}
	return values, nil
}
