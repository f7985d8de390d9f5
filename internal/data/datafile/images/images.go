// Package images reads PNG and JPEG files as examples. An image's class is the name of
// the folder that it is in.
package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/trainer/trainer/internal/data/datafile/idx"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/picture"
	"github.com/trainer/trainer/internal/formats/schema"
)

// The folder of a split may have any of these names. The first that is there is taken.
var (
	trainNames = []string{"train", "training"}
	testNames  = []string{"test", "testing", "val", "valid", "validation"}
)

// errNoImages also speaks of IDX files, because a folder is searched for those first.
var errNoImages = fmt.Errorf("%w, and no PNG or JPEG images in a folder for each class; "+
	"a CSV or .npz file must be named itself, as with --train", idx.ErrNotFound)

// Find looks for examples in a folder. It holds either a folder for each class, or
// folders such as train and test that each do.
func Find(dir string) (raw.Parts, error) {
	entries, err := os.ReadDir(dir)
	parts := raw.Parts{
		Train: findSplit(dir, entries, trainNames),
		Test:  findSplit(dir, entries, testNames),
	}
	if parts.Train == nil && parts.Test == nil {
		parts.Train = func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
			return readFolder(ctx, dir, o)
		}
	}
	return parts, err
}

// findSplit returns nil unless dir has a folder of classes under one of the names.
func findSplit(dir string, entries []fs.DirEntry, names []string) raw.Part {
	for _, name := range names {
		split, found := findEntry(dir, entries, name)
		if !found || !hasFolder(split) {
			continue
		}
		return func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
			if o.Unlabelled {
				return readFolder(ctx, dir, o) // A prediction leaves no image out.
			}
			return readFolder(ctx, split, o)
		}
	}
	return nil
}

// findEntry returns the path of the first entry with that name, in any letter case.
func findEntry(dir string, entries []fs.DirEntry, name string) (path string, found bool) {
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), name) {
			return filepath.Join(dir, entry.Name()), true
		}
	}
	return "", false
}

// readFolder reads the images in and below dir. Each folder in dir is a class.
func readFolder(ctx context.Context, dir string, o raw.Options) (*raw.Examples, error) {
	images, skipped, err := listImages(dir, nil)
	if err != nil {
		return nil, err
	}
	e := &raw.Examples{Name: dir, OnePerFile: true}
	for _, path := range images {
		if !o.Unlabelled {
			relative, _ := filepath.Rel(dir, path)
			class, _, inFolder := strings.Cut(relative, string(filepath.Separator))
			if !inFolder {
				skipped = append(skipped, path)
				continue
			}
			if err := e.AddLabel(class); err != nil {
				return nil, raw.WithPath(filepath.Join(dir, class), err)
			}
		}
		e.Files = append(e.Files, path)
	}
	if e.Files == nil {
		return nil, raw.WithPath(dir, errNoImages)
	}
	if skipped != nil {
		o.Logger().Warn("skipping files that are not PNG or JPEG images of a class",
			"count", len(skipped), "first", skipped[0])
	}
	return e, readPixels(ctx, e, o)
}

// HasSignature reports whether a file starts as an image does.
func HasSignature(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\x89PNG")) || bytes.HasPrefix(start, []byte("\xff\xd8\xff"))
}

// Part reads one image, which has no label.
func Part(path string) raw.Part {
	return func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
		if !o.Unlabelled {
			err := errors.New("one image has no label; name a folder that has a folder for each class")
			return nil, raw.WithPath(path, err)
		}
		e := &raw.Examples{Name: path, Files: []string{path}, OnePerFile: true}
		return e, readPixels(ctx, e, o)
	}
}

// FromImage returns one unlabelled example. It is prepared for the model that like
// describes, exactly as a file of that image would be.
func FromImage(img image.Image, like *schema.Schema) (*raw.Examples, error) {
	if !like.Pictures() {
		return nil, fmt.Errorf("the model takes features of shape %v, not images", like.Input)
	}
	flat, err := picture.Flatten(img)
	if err != nil {
		return nil, err
	}
	const name = "the image"
	e := &raw.Examples{Name: name, Files: []string{name}, Shape: like.Input, OnePerFile: true}
	e.Bytes, err = picture.Prepare(flat.NRGBA, like)
	if err != nil {
		return nil, err
	}
	return e, nil
}
