package picture

import (
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"slices"
	"strings"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"
)

// ReadableFormats names the formats that Decode reads, for messages.
const ReadableFormats = "PNG, JPEG, BMP, TIFF, WebP or GIF"

// SniffBytes is how much of a file's start Sniff needs.
const SniffBytes = 132

// A Format is a kind of image file.
type Format struct {
	Name string
	// signatures are the ways in which such a file can start. A question mark stands for any byte.
	signatures []string

	// The other fields are set only for the formats that can be read.
	decodeConfig func(io.Reader) (image.Config, error)
	decode       func(*io.SectionReader, image.Config) (image.Image, error)
	// findExif returns the file's Exif data. It returns nil, or is nil, if there is none.
	findExif func(*io.SectionReader) *io.SectionReader
	// hasMorePages reports whether other pages follow the first one. It may be nil.
	hasMorePages func(*io.SectionReader) bool
	// maxPixelsPerByte is the most that a whole file can hold. It is zero for a format
	// that can describe an image of any size in a few bytes.
	maxPixelsPerByte int64
}

// Readable reports whether Decode reads this format.
func (f Format) Readable() bool { return f.decode != nil }

// deflatePixelsPerByte is the best that deflate can do. It packs 1032 bytes into one,
// and each of those holds 8 pixels.
const deflatePixelsPerByte = 1032 * 8

// formats are tried in this order.
var formats = []Format{
	{
		Name:             "PNG",
		signatures:       []string{"\x89PNG"},
		decodeConfig:     png.DecodeConfig,
		decode:           decodeWith(png.Decode),
		findExif:         findExifInPNG,
		maxPixelsPerByte: deflatePixelsPerByte,
	},
	{
		Name:             "JPEG",
		signatures:       []string{"\xff\xd8"},
		decodeConfig:     jpeg.DecodeConfig,
		decode:           decodeWith(jpeg.Decode),
		findExif:         findExifInJPEG,
		maxPixelsPerByte: deflatePixelsPerByte,
	},
	{
		Name: "BMP",
		// The zeros are the high bytes of the header's length. They tell it from text such as "BMI".
		signatures:       []string{"BM?????????????\x00\x00\x00"},
		decodeConfig:     bmp.DecodeConfig,
		decode:           decodeWith(bmp.Decode),
		maxPixelsPerByte: 8,
	},
	{
		Name:         "TIFF",
		signatures:   []string{"II*\x00", "MM\x00*"},
		decodeConfig: tiff.DecodeConfig,
		decode:       decodeTIFF,
		findExif:     findExifInTIFF,
		hasMorePages: hasMorePages,
	},
	{
		Name:         "WebP",
		signatures:   []string{"RIFF????WEBP"},
		decodeConfig: webp.DecodeConfig,
		decode:       decodeWebP,
		findExif:     findExifInWebP,
	},
	{
		Name:         "GIF",
		signatures:   []string{"GIF87a", "GIF89a"},
		decodeConfig: gif.DecodeConfig,
		decode:       decodeGIF,
	},
	{Name: "AVIF", signatures: []string{"????ftypavi"}},
	{Name: "HEIC", signatures: []string{"????ftyphei", "????ftyphev", "????ftypmif1", "????ftypmsf1"}},
	{Name: "JPEG XL", signatures: []string{"\xff\x0a", "\x00\x00\x00\x0cJXL "}},
	{Name: "JPEG 2000", signatures: []string{"\xff\x4f\xff\x51", "\x00\x00\x00\x0cjP  "}},
	{Name: "BigTIFF", signatures: []string{"II+\x00", "MM\x00+"}},
	{Name: "Netpbm", signatures: []string{"P4\n", "P5\n", "P6\n"}},
	{Name: "DICOM", signatures: []string{strings.Repeat("?", 128) + "DICM"}},
}

// Sniff returns the format of a file that starts with those bytes, if it is an image.
func Sniff(start []byte) (Format, bool) {
	matches := func(signature string) bool { return hasSignature(start, signature) }
	for _, format := range formats {
		if slices.ContainsFunc(format.signatures, matches) {
			return format, true
		}
	}
	return Format{}, false
}

func hasSignature(start []byte, signature string) bool {
	if len(start) < len(signature) {
		return false
	}
	for i := range len(signature) {
		if signature[i] != '?' && signature[i] != start[i] {
			return false
		}
	}
	return true
}
