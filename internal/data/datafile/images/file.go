package images

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/picture"
)

// A file is one of the files in a folder.
type file struct {
	path string
	kind kind
}

// A kind says whether a file is meant as an image.
type kind int

const (
	notAnImage kind = iota
	// A supportedImage is to be decoded, and it is an error if that fails.
	supportedImage
	// An unsupportedImage is in a format that trainer does not read, such as HEIC.
	unsupportedImage
)

var (
	supportedExtensions = []string{".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif"}
	// unsupportedExtensions go by name, since not all of these formats have a signature.
	unsupportedExtensions = []string{
		".heic", ".heif", ".avif", ".jxl", ".jp2", ".psd", ".exr", ".hdr", ".dcm", ".svg", ".tga", ".ico",
		".pbm", ".pgm", ".ppm", ".pnm", ".pcx", ".qoi",
	}
	// Most cameras' raw files pass for TIFF, but their first image is only a preview.
	cameraRawExtensions = []string{".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"}
	// ignoredExtensions are those of annotations, and of spare or partial copies of images.
	ignoredExtensions = []string{
		".txt", ".xml", ".json", ".csv",
		".bak", ".old", ".orig", ".tmp", ".part", ".crdownload", ".thm",
	}
)

func extensionOf(path string) string { return strings.ToLower(filepath.Ext(path)) }

// kindOf goes by a file's extension if that is a known one, and otherwise by its contents.
func kindOf(path string) kind {
	extension := extensionOf(path)
	switch {
	case slices.Contains(supportedExtensions, extension):
		return supportedImage
	case slices.Contains(cameraRawExtensions, extension):
		return unsupportedImage
	case slices.Contains(ignoredExtensions, extension), strings.HasSuffix(path, "~"):
		return notAnImage
	}
	format, isImage := sniffFile(path)
	switch {
	case format.Readable():
		return supportedImage
	case isImage, slices.Contains(unsupportedExtensions, extension):
		return unsupportedImage
	}
	return notAnImage
}

// sniffFile reports false for a file that cannot be opened.
func sniffFile(path string) (picture.Format, bool) {
	contents, _, err := openRegular(path)
	if err != nil {
		return picture.Format{}, false
	}
	defer func() { _ = contents.Close() }()
	start, _ := io.ReadAll(io.LimitReader(contents, picture.SniffBytes))
	return picture.Sniff(start)
}

func decodeFile(path string) (picture.Picture, error) {
	if slices.Contains(cameraRawExtensions, extensionOf(path)) {
		return picture.Picture{}, errors.New("trainer does not read cameras' raw files; convert it to PNG or JPEG")
	}
	contents, size, err := openRegular(path)
	if err != nil {
		return picture.Picture{}, err
	}
	defer func() { _ = contents.Close() }()
	p, err := picture.Decode(contents, size)
	if errors.Is(err, picture.ErrUnknownFormat) && slices.Contains(unsupportedExtensions, extensionOf(path)) {
		return p, fmt.Errorf("trainer does not read %s files; convert it to PNG or JPEG", extensionOf(path))
	}
	return p, err
}

// openRegular refuses a pipe or a device, since opening one could wait for ever.
func openRegular(path string) (contents *os.File, size int64, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, errors.New("it is not a regular file")
	}
	contents, err = os.Open(path)
	return contents, info.Size(), err
}
