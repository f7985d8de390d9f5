package numpy

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/trainer/trainer/internal/data/datafile/array"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// arrayNames are the names of the two arrays that make one set of examples.
type arrayNames struct{ features, labels string }

// An archive may use any of these names. The first that it has is taken.
var (
	trainNames = []arrayNames{
		{"x_train", "y_train"},
		{"train_x", "train_y"},
		{"train_images", "train_labels"},
		{"x", "y"},
		{"images", "labels"},
		{"data", "target"},
		{"arr_0", "arr_1"},
	}
	testNames = []arrayNames{
		{"x_test", "y_test"},
		{"test_x", "test_y"},
		{"test_images", "test_labels"},
		{"x_val", "y_val"},
		{"x_valid", "y_valid"},
		{"val_images", "val_labels"},
	}
)

// FindInArchive looks for training and test examples in a .npz file.
func FindInArchive(path string) (raw.Parts, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return raw.Parts{}, fmt.Errorf("not a whole .npz file: %w", err)
	}
	defer func() { _ = archive.Close() }()
	parts := raw.Parts{
		Train:  findPart(archive, path, trainNames),
		Test:   findPart(archive, path, testNames),
		Arrays: true,
	}
	if parts.Train == nil && parts.Test == nil {
		return raw.Parts{}, explainNoArrays(archive)
	}
	return parts, nil
}

// findPart returns nil if the archive has features under none of the names.
func findPart(archive *zip.ReadCloser, path string, choices []arrayNames) raw.Part {
	for _, names := range choices {
		if findMember(archive, names.features) == nil {
			continue
		}
		return func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
			return readExamples(ctx, path, names, o)
		}
	}
	return nil
}

// explainNoArrays says what a zip file holds instead of examples, going by its first members.
func explainNoArrays(archive *zip.ReadCloser) error {
	var names []string
	for _, member := range archive.File[:min(8, len(archive.File))] {
		names = append(names, member.Name)
	}
	return fmt.Errorf("it is a zip file of %q, with no array named x_train, x_test or x; "+
		"save the data with numpy.savez(FILE, x=features, y=labels)", names)
}

// findMember returns the file of the array with that name, or nil.
func findMember(archive *zip.ReadCloser, name string) *zip.File {
	for _, member := range archive.File {
		if strings.EqualFold(member.Name, name+".npy") {
			return member
		}
	}
	return nil
}

func readExamples(ctx context.Context, path string, names arrayNames, o raw.Options) (*raw.Examples, error) {
	features, err := readMember(ctx, path, names.features)
	if err != nil {
		return nil, err
	}
	e, err := features.AsFeatures(path)
	if err != nil || o.Unlabelled {
		return e, err
	}
	labels, err := readMember(ctx, path, names.labels)
	if err != nil {
		return nil, err
	}
	return e, array.Label(e, labels)
}

// readMember reads the array with that name from the archive at path.
func readMember(ctx context.Context, path, name string) (_ *array.Array, err error) {
	title := path + ", array " + name
	defer func() { err = raw.WithPath(title, err) }()
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = archive.Close() }()
	member := findMember(archive, name)
	if member == nil {
		return nil, errors.New("it is missing")
	}
	contents, err := member.Open()
	if err != nil {
		return nil, err
	}
	// A member can claim any size, but it cannot be larger than its archive.
	storedBytes := int64(min(member.CompressedSize64, uint64(info.Size())))
	stream := raw.NewStream(ctx, contents, storedBytes)
	defer stream.Close()
	stream.Compressed = member.Method != zip.Store
	return readArray(title, stream)
}
