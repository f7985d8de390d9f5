package picture

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/stretchr/testify/require"
)

// halves is black on the left and white on the right. So is each file in testdata, which has
// the forms that Go cannot write. Pillow, tifffile and cjpeg wrote them.
var halves = imaging.Paste(imaging.New(16, 8, color.White), imaging.New(8, 8, color.Black), image.Point{})

func fixture(t testing.TB, name string) []byte {
	file, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return file
}

func encode(t testing.TB, img image.Image, format imaging.Format) []byte {
	var file bytes.Buffer
	require.NoError(t, imaging.Encode(&file, img, format))
	return file.Bytes()
}

func decode(file []byte) (Picture, error) { return Decode(bytes.NewReader(file), int64(len(file))) }

// exif returns Exif data that records an orientation.
func exif(orientation byte) []byte {
	return slices.Concat([]byte("MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00"),
		[]byte{orientation}, make([]byte, 6))
}

// withSegments puts APP1 segments at the start of a JPEG file.
func withSegments(file []byte, segments ...string) []byte {
	var added []byte
	for _, segment := range segments {
		added = binary.BigEndian.AppendUint16(append(added, 0xff, 0xe1), uint16(2+len(segment)))
		added = append(added, segment...)
	}
	return slices.Concat(file[:2], added, file[2:])
}

// withExifChunk puts an eXIf chunk into a PNG file, at that offset.
func withExifChunk(file []byte, offset int, data []byte) []byte {
	chunk := binary.BigEndian.AppendUint32(nil, uint32(len(data)))
	chunk = append(append(chunk, "eXIf"...), data...)
	chunk = binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:]))
	return slices.Concat(file[:offset], chunk, file[offset:])
}

// pngHeaderBytes covers a PNG file's signature and its first chunk.
const pngHeaderBytes = 33

func TestEveryFormatGivesTheSameUprightPicture(t *testing.T) {
	const xmp = "http://ns.adobe.com/xap/1.0/\x00<x:xmpmeta/>"
	turnRight := "Exif\x00\x00" + string(exif(6))
	lyingJPEG := encode(t, imaging.Rotate90(halves), imaging.JPEG)
	lyingPNG := encode(t, imaging.Rotate90(halves), imaging.PNG)
	files := map[string][]byte{
		"Exif":               withSegments(lyingJPEG, turnRight),
		"XMP before Exif":    withSegments(lyingJPEG, xmp, turnRight),
		"malformed Exif":     withSegments(encode(t, halves, imaging.JPEG), "Exif\x00\x00MM\x00*\xff\xff\xff\xff"),
		"eXIf first":         withExifChunk(lyingPNG, pngHeaderBytes, exif(6)),
		"eXIf last":          withExifChunk(lyingPNG, len(lyingPNG)-12, exif(6)),
		"eXIf with a prefix": withExifChunk(lyingPNG, pngHeaderBytes, []byte(turnRight)),
	}
	for _, format := range []imaging.Format{imaging.PNG, imaging.JPEG, imaging.BMP, imaging.TIFF, imaging.GIF} {
		files[format.String()] = encode(t, halves, format)
	}
	for _, name := range []string{
		"lossless.webp", "lossy.webp", "transparent.webp", "turned.webp", "one-bit.bmp",
		"turned.tif", "pages.tif", "fax-black-is-zero.tif", "fax-white-is-zero.tif",
	} {
		files[name] = fixture(t, name)
	}
	for name, file := range files {
		p, err := decode(file)
		require.NoError(t, err, name)
		require.Equal(t, halves.Rect, p.Rect, name)
		require.InDeltaSlice(t, halves.Pix, p.Pix, 2, name)
		require.Equal(t, name == "pages.tif", p.MorePages, name)
	}
}

func TestEveryOrientationIsUndoneAtBothDepths(t *testing.T) {
	stored := image.NewGray16(image.Rect(0, 0, 3, 2))
	for i := range stored.Pix {
		stored.Pix[i] = uint8(10 * (i / 2))
	}
	var plain bytes.Buffer
	require.NoError(t, png.Encode(&plain, stored))
	for i, undo := range []func(image.Image) *image.NRGBA{
		imaging.Clone, imaging.FlipH, imaging.Rotate180, imaging.FlipV,
		imaging.Transpose, imaging.Rotate270, imaging.Transverse, imaging.Rotate90,
	} {
		p, err := decode(withExifChunk(plain.Bytes(), pngHeaderBytes, exif(byte(i+1))))
		require.NoError(t, err)
		require.Equal(t, undo(stored), p.NRGBA, i+1)
		size := []int{1, p.Rect.Dy(), p.Rect.Dx()}
		require.InDeltaSlice(t, Scale(undo(stored), size), p.Levels(size), 0, i+1)
	}
}

func TestASoundFileIsNotCalledDamaged(t *testing.T) {
	for message, file := range map[string][]byte{
		"cannot decode this kind of JPEG (luma/chroma": fixture(t, "odd-sampling.jpg"),
		"cannot decode this kind of TIFF (channels":    fixture(t, "planes.tif"),
		"cannot decode this kind of WebP (animation)":  fixture(t, "animated.webp"),
		"does not read HEIC images":                    []byte("\x00\x00\x00\x18ftypheic\x00\x00\x00\x00"),
	} {
		_, err := decode(file)
		require.ErrorContains(t, err, message)
		require.ErrorContains(t, err, "PNG or JPEG")
		require.NotContains(t, err.Error(), "damaged")
	}
}

func FuzzDecode(f *testing.F) {
	for _, name := range []string{"lossy.webp", "turned.webp", "turned.tif", "fax-black-is-zero.tif", "one-bit.bmp"} {
		file := fixture(f, name)
		f.Add(file)
		f.Add(file[:len(file)/2])
	}
	f.Add(encode(f, halves, imaging.GIF))
	f.Fuzz(func(t *testing.T, file []byte) {
		p, err := decode(file)
		if err == nil {
			require.Len(t, p.Pix, 4*p.Rect.Dx()*p.Rect.Dy())
			require.True(t, p.Opaque())
		}
	})
}
