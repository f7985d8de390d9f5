// Package datafile reads examples from the files that people have: IDX, CSV,
// NumPy's, and folders of images. docs/data.md says what each may look like.
//
// [Open] tells the formats apart by their contents, and picks the reader. The readers
// are in the packages csv, idx, numpy and images. Package raw has what they all
// share, and package array has what IDX and NumPy share. foreign.go names the
// formats that have no reader.
package datafile

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/trainer/trainer/internal/data/datafile/csv"
	"github.com/trainer/trainer/internal/data/datafile/idx"
	"github.com/trainer/trainer/internal/data/datafile/images"
	"github.com/trainer/trainer/internal/data/datafile/numpy"
	"github.com/trainer/trainer/internal/data/datafile/parquet"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// These types are declared in package raw, so that the readers can use them.
// Other code needs only this package.
type (
	// Examples are features and labels as a file has them.
	Examples = raw.Examples
	// Options say how to read examples.
	Options = raw.Options
	// A Part reads one set of examples.
	Part = raw.Part
	// Parts are the training and the test examples that a file or a folder holds.
	Parts = raw.Parts
)

const (
	// These are the first bytes of their formats.
	zipMagic = "PK\x03\x04"
	idxMagic = "\x00\x00"

	// sampleBytes is how much of a file's start is looked at. It fits a stream's buffer.
	sampleBytes = 4096
)

// Open finds out what a path holds. The examples are not read until a part is called.
func Open(path string) (Parts, error) {
	parts, err := open(path)
	return parts, raw.WithPath(path, err)
}

func open(path string) (Parts, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil && isPattern(path):
		return Parts{}, errors.New("there is no such file; a pattern needs --stream")
	case err != nil:
		return Parts{}, err
	case info.IsDir():
		return openFolder(path)
	}
	return openFile(path)
}

func openFolder(path string) (Parts, error) {
	parts, err := idx.Find(os.DirFS(path), path)
	if !errors.Is(err, idx.ErrNotFound) {
		return parts, err
	}
	files, err := parquet.FindParts(path)
	if err != nil {
		return Parts{}, err
	}
	if files != nil {
		return Parts{Train: parquet.Part(path, files)}, nil
	}
	return images.Find(path)
}

// A format is what a file holds, as a message would say it.
type format string

const (
	zipFormat     format = "a NumPy or zip archive"
	parquetFormat format = "Parquet"
	numpyFormat   format = "a NumPy array"
	pictureFormat format = "a picture"
	idxFormat     format = "IDX"
	arffFormat    format = "ARFF"
	csvFormat     format = "CSV"
)

func fileAt(path string) raw.File {
	folder := filepath.Dir(path)
	return raw.File{Dir: os.DirFS(folder), Root: folder, Name: filepath.Base(path)}
}

// formatOf goes by the start of a file's contents, which it also returns.
func formatOf(path string) (found format, start []byte, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", nil, err
	}
	if !info.Mode().IsRegular() {
		return "", nil, errors.New("it is not a regular file")
	}
	stream, err := fileAt(path).Open(context.Background())
	if err != nil {
		return "", nil, err
	}
	defer stream.Close()

	start, _ = stream.Peek(sampleBytes) // The reader will meet any error again.
	if err := refuseForeign(start); err != nil {
		return "", nil, err
	}
	startsWith := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case startsWith(zipMagic):
		return zipFormat, start, nil
	case startsWith(parquet.Magic) && isBinary(start) && stream.Compressed:
		return "", nil, errors.New("it is a gzipped Parquet file; unpack it with gunzip")
	case startsWith(parquet.Magic) && isBinary(start):
		return parquetFormat, start, nil
	case startsWith(numpy.Magic):
		return numpyFormat, start, nil
	case isBinary(start) && images.HasSignature(start):
		// A table's header could spell a signature, such as GIF89a, but it would be text.
		// This comes before IDX, because some images start with zeros too.
		return pictureFormat, start, nil
	case startsWith(idxMagic):
		return idxFormat, start, nil
	case isARFF(start):
		return arffFormat, start, nil
	}
	return csvFormat, start, nil
}

func openFile(path string) (Parts, error) {
	found, start, err := formatOf(path)
	if err != nil {
		return Parts{}, err
	}
	file := fileAt(path)
	switch found {
	case zipFormat:
		return openZip(path)
	case parquetFormat:
		return Parts{Train: parquet.Part(path, []string{path})}, nil
	case numpyFormat:
		return Parts{Train: numpy.Part(file)}, nil
	case pictureFormat:
		return Parts{Train: images.Part(path)}, nil
	case idxFormat:
		return Parts{Train: idx.Part(file)}, nil
	case arffFormat:
		return Parts{Train: arffPart(path, start, csv.Part(file))}, nil
	}
	return Parts{Train: csv.Part(file)}, nil
}

func openZip(path string) (Parts, error) {
	if err := refuseForeignZip(path); err != nil {
		return Parts{}, err
	}
	return numpy.FindInArchive(path)
}
