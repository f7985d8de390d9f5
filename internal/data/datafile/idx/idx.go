// Package idx reads IDX files, the format of MNIST. A set of examples is two files, one
// of images and one of labels, which are matched by their names.
package idx

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trainer/trainer/internal/data/datafile/array"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// elements has the type of number that each code in a header stands for.
var elements = map[byte]array.Element{
	0x08: {Kind: array.Unsigned, Size: 1, Order: binary.BigEndian},
	0x09: {Kind: array.Signed, Size: 1, Order: binary.BigEndian},
	0x0B: {Kind: array.Signed, Size: 2, Order: binary.BigEndian},
	0x0C: {Kind: array.Signed, Size: 4, Order: binary.BigEndian},
	0x0D: {Kind: array.Float, Size: 4, Order: binary.BigEndian},
	0x0E: {Kind: array.Float, Size: 8, Order: binary.BigEndian},
}

// readArray reads one file. Its header is two zero bytes, the code of a type, the
// number of axes, and the size of each axis.
func readArray(ctx context.Context, file raw.File) (_ *array.Array, err error) {
	defer func() { err = raw.WithPath(file.Path(), raw.AsTruncation(err)) }()
	stream, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()

	var magic [4]byte
	if _, err := io.ReadFull(stream, magic[:]); err != nil {
		return nil, err
	}
	element, known := elements[magic[2]]
	if !known || magic[0] != 0 || magic[1] != 0 {
		if slices.Contains(magic[:], '<') {
			return nil, fmt.Errorf("not an IDX file: it starts with %q, like a web page; download it again", magic)
		}
		return nil, fmt.Errorf("not an IDX file: it starts with %q", magic)
	}
	sizes := make([]uint32, magic[3])
	if err := binary.Read(stream, binary.BigEndian, sizes); err != nil {
		return nil, err
	}
	a := &array.Array{Name: file.Path()}
	for _, size := range sizes {
		a.Shape = append(a.Shape, int(size))
	}
	return a, a.ReadNumbers(stream, element)
}

// A pair is the files of one set of examples. One of the two may be nil.
type pair struct {
	images *raw.File
	labels *raw.File
}

// read is the pair's raw.Part.
func (p pair) read(ctx context.Context, o raw.Options) (*raw.Examples, error) {
	if p.images == nil {
		return nil, missingPartner(*p.labels, strings.NewReplacer("labels", "images", "idx1", "idx3"))
	}
	if p.labels == nil && !o.Unlabelled {
		return nil, missingPartner(*p.images, strings.NewReplacer("images", "labels", "idx3", "idx1"))
	}
	features, err := readArray(ctx, *p.images)
	if err != nil {
		return nil, err
	}
	prefix := prefixOf(path.Base(p.images.Name))
	if strings.HasPrefix(strings.ToLower(prefix), "emnist") && len(features.Shape) == 3 {
		features.Transpose(1, 0) // EMNIST stores its images column by column.
	}
	e, err := features.AsFeatures(p.images.Path())
	if err != nil || o.Unlabelled {
		return e, err
	}
	return e, readLabels(ctx, e, *p.labels, prefix, o.Logger())
}

// missingPartner reports the other file of a pair, whose name it makes from the one that is present.
func missingPartner(present raw.File, rename *strings.Replacer) error {
	missing := present
	missing.Name = rename.Replace(present.Name)
	return fmt.Errorf("%s is missing", missing.Path())
}

// readLabels labels the examples. prefix is how the names of the data set's files start.
func readLabels(ctx context.Context, e *raw.Examples, file raw.File, prefix string, log *slog.Logger) error {
	labels, err := readArray(ctx, file)
	if err != nil {
		return err
	}
	if isQMNIST(labels, file.Name) {
		log.Info("taking the first of QMNIST's eight columns as the label", "file", file.Path())
		labels.KeepFirstColumn()
	}
	if err := array.Label(e, labels); err != nil {
		return err
	}
	e.Files = append(e.Files, file.Path())
	if prefix == "" && len(labels.Shape) == 1 && labels.Bytes != nil {
		// Under MNIST's own names, a label is the number of its output, as checkpoints
		// expect. So every number below the largest is a class, even if it has no examples.
		for class := range int(slices.Max(labels.Bytes)) {
			name := strconv.Itoa(class)
			if !slices.Contains(e.Classes, name) {
				e.Classes = append(e.Classes, name)
			}
		}
	}
	e.Names = readClassNames(file.Dir, path.Join(path.Dir(file.Name), prefix+"mapping.txt"))
	return nil
}

// isQMNIST reports whether labels have QMNIST's form. Its first column is the digit, and
// the other seven say who wrote it and where it came from.
func isQMNIST(labels *array.Array, name string) bool {
	if len(labels.Shape) != 2 || labels.Shape[1] != 8 {
		return false
	}
	// Rows of nothing but 0 and 1 may be one-hot labels of eight classes.
	aboveOne := false
	for i := range labels.Count() {
		aboveOne = aboveOne || labels.At(i) > 1
	}
	name = strings.ToLower(path.Base(name))
	return aboveOne && (strings.Contains(name, "qmnist") || strings.Contains(name, "idx2-int"))
}

// readClassNames reads EMNIST's mapping file, in which each line has a label and the
// code of its character. It returns nil if there is no such file.
func readClassNames(dir fs.FS, name string) map[string]string {
	var names map[string]string
	mapping, _ := fs.ReadFile(dir, name)
	for line := range strings.Lines(string(mapping)) {
		var label, code int
		if _, err := fmt.Sscan(line, &label, &code); err != nil {
			continue
		}
		if names == nil {
			names = map[string]string{}
		}
		names[strconv.Itoa(label)] = string(rune(code))
	}
	return names
}
