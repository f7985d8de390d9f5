package datafile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/datafile/csv"
	"github.com/trainer/trainer/internal/data/datafile/idx"
	"github.com/trainer/trainer/internal/data/datafile/images"
	"github.com/trainer/trainer/internal/data/datafile/parquet"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// OpenStream is Open for parts that will be read with Options.Stream. A table may then be in
// several files, which a folder holds or a pattern matches.
func OpenStream(path string) (Parts, error) {
	parts, err := openStream(path)
	return parts, raw.WithPath(path, err)
}

func openStream(path string) (Parts, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil && isPattern(path):
		return openPattern(path)
	case err != nil:
		return Parts{}, err
	case info.IsDir():
		return openStreamedFolder(path)
	}
	return openStreamedFiles(path, []string{path})
}

func isPattern(path string) bool { return strings.ContainsAny(path, "*?[") }

func openPattern(pattern string) (Parts, error) {
	matches, err := filepath.Glob(pattern)
	if err != nil {
		return Parts{}, err
	}
	files := slices.DeleteFunc(matches, func(path string) bool { return parquet.IsHidden(filepath.Base(path)) })
	if len(files) == 0 {
		return Parts{}, errors.New("no file matches the pattern")
	}
	parquet.SortParts(files)
	return openStreamedFiles(pattern, files)
}

// openStreamedFiles takes files that all have one format.
func openStreamedFiles(name string, files []string) (Parts, error) {
	var first format
	for i, path := range files {
		found, _, err := formatOf(path)
		switch {
		case err != nil:
			return Parts{}, raw.WithPath(path, err)
		case i == 0:
			first = found
		case found != first:
			return Parts{}, fmt.Errorf("%s is %s, but %s is %s; all parts need one format", path, found, files[0], first)
		}
	}
	switch {
	case first == csvFormat:
		return Parts{Train: csv.StreamedPart(name, files)}, nil
	case first == parquetFormat:
		return Parts{Train: parquet.Part(name, files)}, nil
	case first == pictureFormat && len(files) == 1:
		return Parts{Train: images.Part(files[0])}, nil
	}
	return Parts{}, cannotStream(first)
}

func holdsIDX(folder string) bool {
	_, err := idx.Find(os.DirFS(folder), folder)
	return !errors.Is(err, idx.ErrNotFound)
}

func cannotStream(found format) error {
	return fmt.Errorf("it is %s, but --stream reads only CSV, Parquet and folders of pictures", found)
}

// openStreamedFolder prefers Parquet files, and then pictures, since a CSV file beside either
// is usually a note about them.
func openStreamedFolder(path string) (Parts, error) {
	files, err := parquet.FindParts(path)
	if err != nil {
		return Parts{}, err
	}
	if files != nil {
		return Parts{Train: parquet.Part(path, files)}, nil
	}
	files, err = findTextParts(path)
	switch {
	case err != nil:
		return Parts{}, err
	case files != nil && !images.HasAny(path):
		return openTextParts(path, files)
	case holdsIDX(path):
		return Parts{}, cannotStream(idxFormat)
	}
	if nested := findNestedTextPart(path); nested != "" && !images.HasAny(path) {
		pattern := filepath.Join(path, "*", "*"+filepath.Ext(nested))
		return Parts{}, fmt.Errorf("its CSV files are in folders of their own; name them with a pattern, such as %q", pattern)
	}
	return images.Find(path)
}

var (
	// textPart also matches the names that Hadoop and Spark give to parts of text.
	textPart = regexp.MustCompile(`(?i)(\.csv|\.tsv|^part-([mr]-)?[0-9]+)(\.gz)?$`)
	// heldOutName matches a file that is unlikely to be meant for training.
	heldOutName = regexp.MustCompile(`(?i)(^|[^a-z])(test|testing|val|valid|validation)([^a-z]|$)`)
)

// findTextParts lists the CSV files that are directly in a folder, in order.
func findTextParts(folder string) (files []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Type()&fs.ModeDir == 0 && !parquet.IsHidden(entry.Name()) && textPart.MatchString(entry.Name()) {
			files = append(files, filepath.Join(folder, entry.Name()))
		}
	}
	parquet.SortParts(files)
	return files, err
}

// findNestedTextPart returns a CSV file that is one folder further down, or "".
func findNestedTextPart(folder string) string {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if files, _ := findTextParts(filepath.Join(folder, entry.Name())); files != nil {
			return files[0]
		}
	}
	return ""
}

// openTextParts refuses to join a test file to the training data, since no score would show that.
func openTextParts(folder string, files []string) (Parts, error) {
	isHeldOut := func(path string) bool { return heldOutName.MatchString(filepath.Base(path)) }
	heldOut := slices.IndexFunc(files, isHeldOut)
	other := slices.IndexFunc(files, func(path string) bool { return !isHeldOut(path) })
	if heldOut >= 0 && other >= 0 {
		return Parts{}, fmt.Errorf("%s and %s do not seem to be parts of one table; name the files with a pattern, such as %q",
			filepath.Base(files[other]), filepath.Base(files[heldOut]), filepath.Join(folder, "train*"))
	}
	return openStreamedFiles(folder, files)
}
