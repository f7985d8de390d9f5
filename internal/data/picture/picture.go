// Package picture turns image files into a model's pixels, and back.
// Pixels are grey or RGB bytes in the shape [channels, height, width].
package picture

import (
	"image"
	"image/color"

	"github.com/disintegration/imaging"

	"github.com/trainer/trainer/internal/formats/schema"
)

// luma returns a pixel's level of grey.
func luma(rgb []uint8) uint8 {
	return uint8((lumaInThousandths(int(rgb[0]), int(rgb[1]), int(rgb[2])) + 500) / 1000)
}

// lumaInThousandths has the weights of ITU-R BT.601.
func lumaInThousandths(r, g, b int) int { return 299*r + 587*g + 114*b }

// Colored reports whether any pixel is not grey.
func Colored(img *image.NRGBA) bool {
	for rgba := img.Pix; len(rgba) > 0; rgba = rgba[4:] {
		if rgba[0] != rgba[1] || rgba[0] != rgba[2] {
			return true
		}
	}
	return false
}

// Scale returns an image's pixels in a shape. If the proportions differ, it crops the image.
func Scale(img *image.NRGBA, shape []int) []uint8 {
	channels, height, width := shape[0], shape[1], shape[2]
	if img.Rect.Dx() != width || img.Rect.Dy() != height {
		img = imaging.Fill(img, width, height, imaging.Center, imaging.Linear)
	}
	area := height * width
	pixels := make([]uint8, channels*area)
	for i := range area {
		rgba := img.Pix[4*i:]
		if channels == 1 {
			pixels[i] = luma(rgba)
			continue
		}
		pixels[i] = rgba[0]
		pixels[area+i] = rgba[1]
		pixels[2*area+i] = rgba[2]
	}
	return pixels
}

// Prepare returns an image's pixels, made like those that the schema describes.
func Prepare(img *image.NRGBA, s *schema.Schema) ([]uint8, error) {
	if s.Frame == nil {
		return Scale(img, s.Input), nil
	}
	return fitToFrame(img, s.Input, *s.Frame)
}

// Draw returns the image of a model's input, whose values are from 0 to 1.
func Draw(input []float32, shape []int) *image.NRGBA {
	channels, height, width := shape[0], shape[1], shape[2]
	img := imaging.New(width, height, color.Black)
	area := height * width
	for i := range area {
		for rgb := range 3 {
			channel := rgb % channels // A grey image's one channel gives all three.
			level := min(1, max(0, input[channel*area+i]))
			img.Pix[4*i+rgb] = uint8(255*level + 0.5)
		}
	}
	return img
}
