package picture

import (
	"encoding/binary"
	"image"
	"math"

	"golang.org/x/image/draw"
)

// This file keeps all the bits of a 16-bit picture, for a model that standardises its input.

// levelsPerStep is the number of 16-bit levels in one 8-bit level: 65535 is 255 times this.
const levelsPerStep = 257

// Deep reports whether the picture has 16 bits for each channel.
func (p Picture) Deep() bool { return p.deep != nil }

// DeepSpan returns the difference between the highest and the lowest level of a deep
// picture, whose levels are from 0 to 65535.
func (p Picture) DeepSpan() uint16 {
	lowest, highest := uint16(math.MaxUint16), uint16(0)
	for rgba := p.deep.Pix; len(rgba) > 0; rgba = rgba[8:] {
		r, g, b := deepRGB(rgba)
		lowest = min(lowest, r, g, b)
		highest = max(highest, r, g, b)
	}
	return highest - lowest
}

// DeepColored is like Colored, but looks at all the bits that the picture has.
func (p Picture) DeepColored() bool {
	if p.deep == nil {
		return Colored(p.NRGBA)
	}
	for rgba := p.deep.Pix; len(rgba) > 0; rgba = rgba[8:] {
		r, g, b := deepRGB(rgba)
		if r != g || r != b {
			return true
		}
	}
	return false
}

// Levels is like Scale, but keeps all the bits that the picture has. White is 255 at either
// depth, so that files of both depths can be mixed. A deep picture's levels have fractions.
func (p Picture) Levels(shape []int) []float64 {
	channels, height, width := shape[0], shape[1], shape[2]
	area := height * width
	levels := make([]float64, channels*area)
	if p.deep == nil {
		for i, level := range Scale(p.NRGBA, shape) {
			levels[i] = float64(level)
		}
		return levels
	}
	img := fillDeep(p.deep, width, height)
	for i := range area {
		r, g, b := deepRGB(img.Pix[8*i:])
		if channels == 1 {
			levels[i] = float64(lumaInThousandths(int(r), int(g), int(b))) / (1000 * levelsPerStep)
			continue
		}
		levels[i] = float64(r) / levelsPerStep
		levels[area+i] = float64(g) / levelsPerStep
		levels[2*area+i] = float64(b) / levelsPerStep
	}
	return levels
}

// fillDeep scales the middle of an image to fill that size.
func fillDeep(img *image.RGBA64, width, height int) *image.RGBA64 {
	size := img.Rect.Size()
	if size == image.Pt(width, height) {
		return img
	}
	crop := image.Pt(
		max(1, min(size.X, size.Y*width/height)),
		max(1, min(size.Y, size.X*height/width)),
	)
	middle := image.Rectangle{Max: crop}.Add(size.Sub(crop).Div(2))
	scaled := image.NewRGBA64(image.Rect(0, 0, width, height))
	draw.BiLinear.Scale(scaled, scaled.Rect, img, middle, draw.Src, nil)
	return scaled
}

// deepRGB reads the pixel at the start of an image.RGBA64's bytes.
func deepRGB(rgba []uint8) (r, g, b uint16) {
	return binary.BigEndian.Uint16(rgba), binary.BigEndian.Uint16(rgba[2:]), binary.BigEndian.Uint16(rgba[4:])
}
