package images_test

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
	"github.com/trainer/trainer/internal/formats/schema"
)

// deep returns a 16-bit PNG file of one row.
func deep(levels ...uint16) []byte {
	img := image.NewGray16(image.Rect(0, 0, len(levels), 1))
	for x, level := range levels {
		img.SetGray16(x, 0, color.Gray16{level})
	}
	var file bytes.Buffer
	_ = png.Encode(&file, img)
	return file.Bytes()
}

func TestSixteenBitsAreKeptIfMostImagesNeedThem(t *testing.T) {
	faint := deep(0, 120)
	full := deep(0x1234, 0xffff)
	o, log := logged()
	e, err := datafiletest.ReadPath(t, datafiletest.Tree(t, map[string][]byte{"a/1.png": faint, "a/2.png": deep(32768, 32769), "b/3.png": full}), o)
	require.NoError(t, err)
	require.InDeltaSlice(t, []float64{0, 120. / 257, 32768. / 257, 32769. / 257, 0x1234 / 257., 255}, e.Floats, 1e-9)
	require.Contains(t, log.String(), "keeping all 16 bits")

	e, err = datafiletest.ReadPath(t, datafiletest.Tree(t, map[string][]byte{"a/1.png": faint, "b/2.png": full}), o)
	require.NoError(t, err)
	require.Equal(t, []uint8{0, 0, 0x12, 0xff}, e.Bytes)
	require.Regexp(t, "WARN.*nearly blank.*count=1", log.String())
}

func TestColourInTheLowBitsIsKept(t *testing.T) {
	var file bytes.Buffer
	img := image.NewRGBA64(image.Rect(0, 0, 1, 1))
	img.SetRGBA64(0, 0, color.RGBA64{10, 20, 30, 0xffff})
	require.NoError(t, png.Encode(&file, img))
	e, err := datafiletest.ReadBytes(t, file.Bytes(), datafile.Options{Unlabelled: true, ImageSize: 2})
	require.NoError(t, err)
	require.Equal(t, []int{3, 2, 2}, e.Shape)
	require.InDeltaSlice(t, []float64{10. / 257, 20. / 257, 30. / 257}, []float64{e.At(0), e.At(4), e.At(8)}, 1e-9)
}

func TestAModelThatStandardisesTakesOnlyImagesInItsUnits(t *testing.T) {
	like := &schema.Schema{Input: []int{1, 1, 2}, Mean: []float64{0.2, 0.2}, Scale: []float64{0.1, 0.1}}
	o := datafile.Options{Like: like, Unlabelled: true}
	e, err := datafiletest.ReadBytes(t, deep(100, 100), o)
	require.NoError(t, err)
	require.InDeltaSlice(t, []float64{100. / 257, 100. / 257}, e.Floats, 1e-9)

	_, err = datafiletest.ReadBytes(t, filled(2, 1, color.White), o)
	require.ErrorContains(t, err, "the model takes values of about 0.224, but the images' are about 255")
}
