package picture

import (
	"encoding/binary"
	"io"
	"slices"
)

// Exif data has the layout of a TIFF file, and each format wraps it in its own way.
// Data that is malformed is ignored, as viewers ignore it.

// The TIFF tags that are used here.
const (
	compressionTag         = 259
	photometricTag         = 262
	orientationTag         = 274
	samplesPerPixelTag     = 277
	planarConfigurationTag = 284
)

const (
	// exifPrefix comes before the data in a JPEG file. Some programs write it in other formats too.
	exifPrefix      = "Exif\x00\x00"
	riffHeaderBytes = 12
	// maxChunks bounds the search through a file's chunks or segments.
	maxChunks = 1 << 16
)

// findExifInJPEG searches the segments before the pixels. XMP uses the same marker as
// Exif, and may come first.
func findExifInJPEG(file *io.SectionReader) *io.SectionReader {
	const padding, app1, startOfScan = 0xff, 0xe1, 0xda
	offset := int64(2)
	for range maxChunks {
		// A segment starts with 0xff, a marker, and a length that counts its own two bytes.
		header := readAt(file, offset, 8)
		if len(header) < 8 || header[0] != 0xff || header[1] == startOfScan {
			break
		}
		if header[1] == padding {
			offset++
			continue
		}
		if header[1] == app1 && string(header[4:]) == "Exif" {
			// Some cameras get the length wrong, so the data is taken to run to the file's end.
			start := offset + 4 + int64(len(exifPrefix))
			return io.NewSectionReader(file, start, file.Size()-start)
		}
		offset += 2 + int64(binary.BigEndian.Uint16(header[2:]))
	}
	return nil
}

// findExifInPNG searches all the chunks, since eXIf may come after the pixels.
func findExifInPNG(file *io.SectionReader) *io.SectionReader {
	const signatureBytes, checksumBytes = 8, 4
	offset := int64(signatureBytes)
	for range maxChunks {
		header := readAt(file, offset, 8)
		if len(header) < 8 || string(header[4:]) == "IEND" {
			break
		}
		length := int64(binary.BigEndian.Uint32(header))
		if string(header[4:]) == "eXIf" {
			return exifInChunk(file, offset+8, length)
		}
		offset += 8 + length + checksumBytes
	}
	return nil
}

func findExifInWebP(file *io.SectionReader) *io.SectionReader {
	offset := int64(riffHeaderBytes)
	for range maxChunks {
		header := readAt(file, offset, 8)
		if len(header) < 8 {
			break
		}
		length := int64(binary.LittleEndian.Uint32(header[4:]))
		if string(header[:4]) == "EXIF" {
			return exifInChunk(file, offset+8, length)
		}
		offset += 8 + length + length%2 // A chunk is padded to an even length.
	}
	return nil
}

func findExifInTIFF(file *io.SectionReader) *io.SectionReader { return file }

// exifInChunk returns a chunk's contents, without any exifPrefix.
func exifInChunk(file *io.SectionReader, offset, length int64) *io.SectionReader {
	if string(readAt(file, offset, len(exifPrefix))) == exifPrefix {
		offset += int64(len(exifPrefix))
		length -= int64(len(exifPrefix))
	}
	return io.NewSectionReader(file, offset, max(0, length))
}

// orientationOf returns zero if exif is nil, or records no orientation.
func orientationOf(exif *io.SectionReader) int {
	if exif == nil {
		return 0
	}
	return readDirectory(exif).value(orientationTag)
}

// A directory is the list of tags that describes a TIFF file's first image.
type directory struct {
	order   binary.ByteOrder
	entries []byte
	// hasNext says that the directory of another image follows.
	hasNext bool
}

// An entry has a tag, a type, a count and a value, of 2, 2, 4 and 4 bytes.
const entryBytes = 12

// readDirectory returns an empty directory if the data is malformed.
func readDirectory(file *io.SectionReader) directory {
	var d directory
	header := readAt(file, 0, 8)
	switch {
	case len(header) < 8:
		return d
	case string(header[:2]) == "II":
		d.order = binary.LittleEndian
	case string(header[:2]) == "MM":
		d.order = binary.BigEndian
	default:
		return d
	}
	offset := int64(d.order.Uint32(header[4:]))
	count := readAt(file, offset, 2)
	if len(count) < 2 {
		return d
	}
	length := entryBytes * int(d.order.Uint16(count))
	d.entries = readAt(file, offset+2, length)
	next := readAt(file, offset+2+int64(length), 4)
	d.hasNext = len(next) == 4 && d.order.Uint32(next) != 0
	return d
}

// value returns a tag's number, or zero if the tag is missing.
func (d directory) value(tag uint16) int {
	const longType = 4
	for entry := range slices.Chunk(d.entries, entryBytes) {
		if len(entry) < entryBytes || d.order.Uint16(entry) != tag {
			continue
		}
		if d.order.Uint16(entry[2:]) == longType {
			return int(d.order.Uint32(entry[8:]))
		}
		return int(d.order.Uint16(entry[8:]))
	}
	return 0
}
