package images_test

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
	"github.com/trainer/trainer/internal/data/datafile/images"
	"github.com/trainer/trainer/internal/formats/schema"
)

func TestAnImageInMemoryIsPreparedAsItsFileIs(t *testing.T) {
	bounds := image.Rect(5, 7, 45, 37)
	sources := map[string]draw.Image{
		"transparent":        image.NewNRGBA(bounds),
		"16-bit grey":        image.NewGray16(bounds),
		"16-bit transparent": image.NewNRGBA64(bounds),
		"grey":               image.NewGray(bounds),
		"premultiplied":      image.NewRGBA(bounds),
		"paletted":           image.NewPaletted(bounds, color.Palette{color.White, color.Black}),
	}
	models := map[string]*schema.Schema{
		"framed":       schema.Default([]int{1, 28, 28}, 10),
		"colour":       schema.Default([]int{3, 8, 8}, 10),
		"standardised": {Input: []int{1, 1, 2}, Mean: []float64{90, 90}, Scale: []float64{50, 50}},
	}
	ink := image.NewUniform(color.NRGBA64{R: 0x9012, G: 0x3456, B: 0x1078, A: 0xffff})
	for source, img := range sources {
		draw.Draw(img, image.Rect(12, 10, 20, 30), ink, image.Point{}, draw.Src)
		var file bytes.Buffer
		require.NoError(t, png.Encode(&file, img))
		for model, like := range models {
			want, err := datafiletest.ReadBytes(t, file.Bytes(), datafile.Options{Like: like, Unlabelled: true})
			require.NoError(t, err, source, model)
			got, err := images.FromImage(img, like)
			require.NoError(t, err, source, model)
			require.Equal(t, datafiletest.ContentsOf(want), datafiletest.ContentsOf(got), source, model)
			require.True(t, got.OnePerFile)
		}
	}
}

func TestAnImageInMemoryMustSuitTheModel(t *testing.T) {
	digits := schema.Default([]int{1, 28, 28}, 10)
	_, err := images.FromImage(nil, digits)
	require.ErrorContains(t, err, "the image is nil")
	_, err = images.FromImage(image.NewGray(image.Rectangle{}), digits)
	require.ErrorContains(t, err, "it is 0 by 0")
	_, err = images.FromImage(image.NewUniform(color.White), digits)
	require.ErrorContains(t, err, "an image must have 1 to 256000000 pixels")
	_, err = images.FromImage(image.NewGray(image.Rect(0, 0, 2, 2)), schema.Default([]int{4}, 2))
	require.ErrorContains(t, err, "the model takes features of shape [4], not images")
}
