package picture

import (
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"io"

	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"
)

// This file fills the gaps in the libraries' decoders.

// decodeWith adapts a decoder that needs no help.
func decodeWith(decode func(io.Reader) (image.Image, error)) func(*io.SectionReader, image.Config) (image.Image, error) {
	return func(file *io.SectionReader, _ image.Config) (image.Image, error) { return decode(file) }
}

// decodeGIF returns the first frame on its canvas, which the frame need not cover.
func decodeGIF(file *io.SectionReader, config image.Config) (image.Image, error) {
	frame, err := gif.Decode(file)
	if err != nil {
		return nil, err
	}
	canvas := image.NewNRGBA(image.Rect(0, 0, config.Width, config.Height))
	draw.Draw(canvas, frame.Bounds(), frame, frame.Bounds().Min, draw.Src)
	return canvas, nil
}

// decodeTIFF returns the first page.
func decodeTIFF(file *io.SectionReader, _ image.Config) (image.Image, error) {
	// The library would take the separate planes for interleaved ones.
	const separatePlanes = 2
	tags := readDirectory(file)
	if tags.value(planarConfigurationTag) == separatePlanes && tags.value(samplesPerPixelTag) > 1 {
		return nil, unsupportedError("channels in separate planes")
	}
	img, err := tiff.Decode(file)
	if grey, isGrey := img.(*image.Gray); isGrey && isInvertedFax(tags) {
		plane{pix: grey.Pix}.invert()
	}
	return img, err
}

// isInvertedFax reports whether a file has a fax's compression, but says that zero is black.
// Pillow writes such files, and the library gives their negative.
func isInvertedFax(tags directory) bool {
	const group3, group4, blackIsZero = 3, 4, 1
	compression := tags.value(compressionTag)
	isFax := compression == group3 || compression == group4
	return isFax && tags.value(photometricTag) == blackIsZero
}

func hasMorePages(file *io.SectionReader) bool { return readDirectory(file).hasNext }

func decodeWebP(file *io.SectionReader, _ image.Config) (image.Image, error) {
	if isAnimatedWebP(file) {
		return nil, unsupportedError("animation")
	}
	img, err := webp.Decode(file)
	if err != nil {
		return nil, err
	}
	switch lossy := img.(type) {
	case *image.YCbCr:
		return fromStudioRange(lossy), nil
	case *image.NYCbCrA:
		rgb := fromStudioRange(&lossy.YCbCr)
		for i := range len(rgb.Pix) / 4 {
			x, y := i%rgb.Rect.Dx(), i/rgb.Rect.Dx()
			rgb.Pix[4*i+3] = lossy.A[lossy.AOffset(x, y)]
		}
		return rgb, nil
	}
	return img, nil
}

// isAnimatedWebP reads a flag of the extended header, which is the first chunk if there is one.
func isAnimatedWebP(file *io.SectionReader) bool {
	const animationFlag = 1 << 1
	chunk := readAt(file, riffHeaderBytes, 9)
	return len(chunk) == 9 && string(chunk[:4]) == "VP8X" && chunk[8]&animationFlag != 0
}

// fromStudioRange converts the colours of a lossy WebP image, as ITU-R BT.601 says. Its
// black is 16 and its white is 235. Go assumes JPEG's 0 and 255, which would wash it out.
func fromStudioRange(img *image.YCbCr) *image.NRGBA {
	level := func(thousandths int) uint8 { return uint8(min(255, max(0, (thousandths+500)/1000))) }
	rgb := image.NewNRGBA(img.Rect)
	for y := range img.Rect.Dy() {
		for x := range img.Rect.Dx() {
			pixel := img.YCbCrAt(x, y)
			grey := 1164 * (int(pixel.Y) - 16)
			blue := int(pixel.Cb) - 128
			red := int(pixel.Cr) - 128
			rgb.SetNRGBA(x, y, color.NRGBA{
				R: level(grey + 1596*red),
				G: level(grey - 392*blue - 813*red),
				B: level(grey + 2017*blue),
				A: 255,
			})
		}
	}
	return rgb
}
