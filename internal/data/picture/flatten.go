package picture

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"

	"github.com/disintegration/imaging"

	"github.com/trainer/trainer/internal/support/memory"
)

const (
	// maxPixels is more than any camera takes.
	maxPixels = 256_000_000
	// Memory is checked only for an image of more than uncheckedPixels. The check reads
	// files, and so is too slow for a folder of small images.
	uncheckedPixels = 1 << 22
	// workingBytesPerPixel covers the copies of an 8-bit image that are made while it is read.
	workingBytesPerPixel = 16
)

// A Picture is an image with no transparency, whose top left corner is at (0, 0).
type Picture struct {
	// NRGBA has 8 bits for each channel.
	*image.NRGBA
	// deep is the same picture with 16 bits for each channel. It is nil if the source had only 8.
	deep *image.RGBA64
	// MorePages says that this is only the first of its file's pages.
	MorePages bool
}

// Flatten takes any image through the steps that a decoded file goes through. It does
// not change the image.
func Flatten(img image.Image) (Picture, error) {
	if img == nil {
		return Picture{}, errors.New("the image is nil")
	}
	bounds := img.Bounds()
	config := image.Config{ColorModel: img.ColorModel(), Width: bounds.Dx(), Height: bounds.Dy()}
	if err := checkSize(config); err != nil {
		return Picture{}, err
	}
	if err := checkMemory(config); err != nil {
		return Picture{}, err
	}
	return flatten(img), nil
}

// checkSize refuses an image that is empty, or over the limit.
func checkSize(config image.Config) error {
	// The product is a float, so that it cannot overflow.
	pixels := float64(config.Width) * float64(config.Height)
	if config.Width < 1 || config.Height < 1 || pixels > maxPixels {
		return fmt.Errorf("it is %d by %d, and an image must have 1 to %d pixels",
			config.Width, config.Height, maxPixels)
	}
	return nil
}

// checkMemory takes a size that checkSize has accepted.
func checkMemory(config image.Config) error {
	pixels := config.Width * config.Height
	if pixels <= uncheckedPixels {
		return nil
	}
	needed := workingBytesPerPixel * pixels
	if has16Bits(config.ColorModel) {
		needed *= 2
	}
	return memory.Check("the image", needed)
}

func has16Bits(model color.Model) bool {
	return model == color.Gray16Model || model == color.RGBA64Model || model == color.NRGBA64Model
}

func flatten(img image.Image) Picture {
	p := Picture{NRGBA: imaging.Clone(img)}
	var background color.Color = color.Black
	if !p.Opaque() {
		background = backdrop(p.NRGBA)
		flat := imaging.New(p.Rect.Dx(), p.Rect.Dy(), background)
		draw.Draw(flat, flat.Rect, p.NRGBA, image.Point{}, draw.Over)
		p.NRGBA = flat
	}
	if has16Bits(img.ColorModel()) {
		p.deep = image.NewRGBA64(p.Rect)
		draw.Draw(p.deep, p.Rect, image.NewUniform(background), image.Point{}, draw.Src)
		draw.Draw(p.deep, p.Rect, img, img.Bounds().Min, draw.Over)
	}
	return p
}

// backdrop returns the colour to put behind a transparent image. It is white, unless
// all that is drawn is so light that it would vanish.
func backdrop(img *image.NRGBA) color.Color {
	for rgba := img.Pix; len(rgba) > 0; rgba = rgba[4:] {
		mostlyOpaque := rgba[3] > 127
		if mostlyOpaque && luma(rgba) < 192 {
			return color.White
		}
	}
	return color.Black
}
