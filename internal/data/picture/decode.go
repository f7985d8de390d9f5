package picture

import (
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"strings"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

// freePixels is the size up to which an image may be compressed as tightly as its format allows.
const freePixels = 1 << 24

// ErrUnknownFormat means that a file does not start as any image does.
var ErrUnknownFormat = errors.New("not a " + ReadableFormats + " image")

// An unsupportedError names a feature that a valid file may have, and that cannot be decoded.
type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }

// Decode reads a file of that size, whose format it tells from the contents. The
// picture is turned upright.
func Decode(contents io.ReaderAt, size int64) (_ Picture, err error) {
	// Each reader has a position of its own.
	file := func() *io.SectionReader { return io.NewSectionReader(contents, 0, size) }
	format, known := Sniff(readAt(file(), 0, SniffBytes))
	switch {
	case size == 0:
		return Picture{}, errors.New("the file is empty")
	case !known:
		return Picture{}, ErrUnknownFormat
	case !format.Readable():
		return Picture{}, fmt.Errorf("trainer does not read %s images; convert it to PNG or JPEG", format.Name)
	}

	// The libraries trust parts of a file, such as that a pixel's index is within the palette.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a damaged image: %v", cause)
		}
	}()
	config, err := format.decodeConfig(file())
	if err != nil {
		return Picture{}, format.explain(err)
	}
	if err := format.checkClaim(config, size); err != nil {
		return Picture{}, err
	}
	decoded, err := format.decode(file(), config)
	if err != nil {
		return Picture{}, format.explain(err)
	}
	p := flatten(decoded)
	if format.findExif != nil {
		p = p.upright(orientationOf(format.findExif(file())))
	}
	p.MorePages = format.hasMorePages != nil && format.hasMorePages(file())
	return p, nil
}

// checkClaim refuses the size in a header, before anything is allocated for it.
func (f Format) checkClaim(config image.Config, fileBytes int64) error {
	if err := checkSize(config); err != nil {
		return err
	}
	pixels := int64(config.Width) * int64(config.Height)
	if f.maxPixelsPerByte > 0 && pixels > fileBytes*f.maxPixelsPerByte {
		return fmt.Errorf("the file is truncated: its header claims %d by %d pixels", config.Width, config.Height)
	}
	if pixels > max(freePixels, fileBytes*deflatePixelsPerByte) {
		return fmt.Errorf("it expands to %d by %d, past the limit of %d pixels for each byte; "+
			"if that is meant, convert it to PNG", config.Width, config.Height, deflatePixelsPerByte)
	}
	return checkMemory(config)
}

// explain tells a file that is damaged from one that a decoder cannot handle.
func (f Format) explain(err error) error {
	feature, unsupported := unsupportedFeature(err)
	if !unsupported {
		return fmt.Errorf("a damaged image: %w", err)
	}
	return fmt.Errorf("trainer cannot decode this kind of %s (%s); save it again as an ordinary PNG or JPEG",
		f.Name, feature)
}

func unsupportedFeature(err error) (feature string, ok bool) {
	switch err := err.(type) {
	case unsupportedError:
		return string(err), true
	case jpeg.UnsupportedError:
		return string(err), true
	case png.UnsupportedError:
		return string(err), true
	case tiff.UnsupportedError:
		return string(err), true
	case tiff.FormatError:
		// The library also says this of a valid file that has more channels than it knows.
		return string(err), strings.Contains(string(err), "number of samples")
	}
	return "its header, depth or compression", errors.Is(err, bmp.ErrUnsupported)
}

// readAt returns up to count bytes. It returns fewer if the file ends, or cannot be read.
func readAt(file *io.SectionReader, offset int64, count int) []byte {
	buffer := make([]byte, count)
	n, _ := file.ReadAt(buffer, offset)
	return buffer[:n]
}
