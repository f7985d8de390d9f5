// Package images reads image files as examples. An image's class is the name of the
// folder that it is in.
//
// A folder is listed (tree.go, file.go), its splits are found (names.go, splits.go), the
// files of each class are chosen (classes.go), and they are decoded (pixels.go, decode.go).
package images

import (
	"context"
	"errors"
	"image"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/picture"
	"github.com/trainer/trainer/internal/formats/schema"
)

// Find looks for examples in a folder. It holds either a folder for each class, or
// folders such as train and test that each do. Any of them may be inside wrappers.
func Find(path string) (raw.Parts, error) {
	root := listFolder(path, nil)
	for dir := root; dir != nil; dir = dir.wrapped() {
		found := findSplits(dir)
		if found.train != nil || found.test != nil {
			return found.parts(root, dir), nil
		}
	}
	whole := func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
		return readClasses(ctx, root, nil, o)
	}
	return raw.Parts{Train: orAllImages(root, whole)}, root.err
}

// parts reads the splits, which are in dir. root is the folder that the user named.
func (s splits) parts(root, dir *folder) raw.Parts {
	var parts raw.Parts
	var trainClasses []string
	if s.train != nil {
		trainClasses = s.train.classNames()
		parts.Train = orAllImages(root, func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
			if len(s.train.folders) == 0 {
				return nil, raw.WithPath(s.train.path, errNoClasses)
			}
			s.log(dir, o.Logger())
			return readClasses(ctx, s.train, nil, o)
		})
	}
	if s.test != nil {
		parts.Test = orAllImages(root, func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
			return readClasses(ctx, s.test, trainClasses, o)
		})
	}
	return parts
}

// orAllImages returns a part that reads labelled examples as the given one does. Asked for
// unlabelled ones, it reads all of root, so that a prediction leaves no image out.
func orAllImages(root *folder, labelled raw.Part) raw.Part {
	return func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
		if o.Unlabelled {
			return readUnlabelled(ctx, root, o)
		}
		return labelled(ctx, o)
	}
}

// HasAny reports whether there is an image in or below a folder.
func HasAny(path string) bool { return listFolder(path, nil).images > 0 }

// HasSignature reports whether a file starts as an image does, in any format.
func HasSignature(start []byte) bool {
	_, known := picture.Sniff(start)
	return known
}

// Part reads one image, which has no label.
func Part(path string) raw.Part {
	return func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
		if !o.Unlabelled {
			err := errors.New("one image has no label; name a folder that has a folder for each class")
			return nil, raw.WithPath(path, err)
		}
		return scanner{name: path, paths: []string{path}, options: o}.read(ctx)
	}
}

// FromImage returns one unlabelled example. It is prepared for the model that like
// describes, exactly as a file of that image would be.
func FromImage(img image.Image, like *schema.Schema) (*raw.Examples, error) {
	o := raw.Options{Like: like, Unlabelled: true}
	c, err := conversionFor(o)
	if err != nil {
		return nil, err
	}
	p, err := picture.Flatten(img)
	if err != nil {
		return nil, err
	}
	c.deep = needs16Bits([]outcome{{depth: depthOf(p)}}, o)
	values, err := c.apply(p)
	if err != nil {
		return nil, err
	}
	const name = "the image"
	e := &raw.Examples{Name: name, Files: []string{name}, Shape: like.Input, Values: values, OnePerFile: true}
	if err := checkMagnitude(e, o); err != nil {
		return nil, err
	}
	return e, nil
}
