package images

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/idx"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/picture"
)

// errNoImages also speaks of IDX files, because a folder is searched for those first.
var errNoImages = fmt.Errorf("%w, and no %s images in a folder for each class; "+
	"a CSV or .npz file must be named itself, as with --train, though --stream takes a folder of CSV files", idx.ErrNotFound, picture.ReadableFormats)

var errNoClasses = errors.New("it is the training split, but its images have no classes; " +
	"move them into a folder for each class, inside it")

// readClasses reads a folder in which each folder is a class. knownClasses are those of
// the training data, folded, if this is its test data.
func readClasses(ctx context.Context, outer *folder, knownClasses []string, o raw.Options) (*raw.Examples, error) {
	if outer.err != nil {
		return nil, outer.err
	}
	log := o.Logger()
	dir := outer.unwrapped(slices.Concat(knownClasses, classesOfModel(o)))
	if dir != outer {
		log.Info("going into the only folder of images", "folder", dir.path)
	}
	var paths []string
	for _, class := range dir.folders {
		paths = append(paths, chooseImages(class)...)
	}
	if paths == nil {
		return nil, raw.WithPath(dir.path, errNoImages)
	}
	// A bad label is found before the slow work of decoding.
	if err := addLabels(&raw.Examples{}, dir.path, paths); err != nil {
		return nil, err
	}
	logSkipped(outer, paths, log)
	logDoubtfulClasses(dir, log)

	e, err := scanner{name: dir.path, labelled: true, paths: paths, options: o}.read(ctx)
	if err != nil {
		return nil, err
	}
	logLostClasses(dir, e.Files, log)
	return e, nil
}

// readUnlabelled reads the images in and below a folder.
func readUnlabelled(ctx context.Context, dir *folder, o raw.Options) (*raw.Examples, error) {
	if dir.err != nil {
		return nil, dir.err
	}
	paths := chooseImages(dir)
	if paths == nil {
		return nil, raw.WithPath(dir.path, errNoImages)
	}
	logSkipped(dir, paths, o.Logger())
	return scanner{name: dir.path, paths: paths, options: o}.read(ctx)
}

// classesOfModel returns the classes of o.Like, folded.
func classesOfModel(o raw.Options) []string {
	if o.Like == nil {
		return nil
	}
	var classes []string
	for _, class := range slices.Concat(o.Like.Classes, o.Like.Names) {
		classes = append(classes, cell.Fold(class))
	}
	return classes
}

// chooseImages returns the files of a folder that are to be decoded. Images in formats that
// cannot be read are usually extras, such as a camera's raw copies, and are left out. But
// if the folder has no others they are kept, so that they are reported as unreadable.
func chooseImages(dir *folder) []string {
	var supported, all []string
	for _, f := range dir.files {
		if f.kind == supportedImage {
			supported = append(supported, f.path)
		}
		if f.kind != notAnImage {
			all = append(all, f.path)
		}
	}
	if supported == nil {
		return all
	}
	return supported
}

// logSkipped warns of the files in dir that were not chosen, which keep the order of dir.files.
func logSkipped(dir *folder, chosen []string, log *slog.Logger) {
	var unsupported, others []string
	for _, f := range dir.files {
		switch {
		case len(chosen) > 0 && chosen[0] == f.path:
			chosen = chosen[1:]
		case f.kind == unsupportedImage:
			unsupported = append(unsupported, f.path)
		default:
			others = append(others, f.path)
		}
	}
	if unsupported != nil {
		log.Warn("skipping images in formats that trainer does not read; convert them to PNG or JPEG",
			"count", len(unsupported), "first", unsupported[0])
	}
	if others != nil {
		log.Warn("skipping files that are not images of a class", "count", len(others), "first", others[0])
	}
}

// classOf returns the name of the folder in dir that holds a file.
func classOf(dir, path string) string {
	relative, _ := filepath.Rel(dir, path)
	class, _, _ := strings.Cut(relative, string(filepath.Separator))
	return class
}

func addLabels(e *raw.Examples, dir string, paths []string) error {
	for _, path := range paths {
		class := classOf(dir, path)
		if err := e.AddLabel(class); err != nil {
			return raw.WithPath(filepath.Join(dir, class), err)
		}
	}
	return nil
}

// logDoubtfulClasses warns of the folders in dir that may not be what they are taken for.
func logDoubtfulClasses(dir *folder, log *slog.Logger) {
	if dir.imageless != nil {
		log.Warn("folders that hold no images are not classes", "count", len(dir.imageless), "first", dir.imageless[0])
	}
	for _, class := range dir.folders {
		if len(class.folders) > 1 && parseSplitName(class.name()).role != noRole {
			log.Warn("taking a folder as a class; if it is a split, name it itself with --train or --test",
				"folder", class.path)
		}
	}
}

// logLostClasses warns of the folders in dir that hold none of the files that were read.
func logLostClasses(dir *folder, read []string, log *slog.Logger) {
	present := map[string]bool{}
	for _, path := range read {
		present[classOf(dir.path, path)] = true
	}
	for _, class := range dir.folders {
		if !present[class.name()] {
			log.Warn("none of a class's images can be read, so the class is left out", "folder", class.path)
		}
	}
}
