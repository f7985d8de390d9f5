package picture

import (
	"image"
	"image/color"
	"math"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/formats/schema"
)

var shape = []int{1, 28, 28}

// block is a light rectangle on black.
func block(r image.Rectangle) []uint8 {
	return Scale(imaging.Paste(imaging.New(28, 28, color.Black), imaging.New(r.Dx(), r.Dy(), color.White), r.Min), shape)
}

func TestOnlyFiguresOfOneSizeAndPlaceHaveAFrame(t *testing.T) {
	tall, wide := block(image.Rect(10, 2, 18, 26)), block(image.Rect(2, 9, 26, 19))
	require.Equal(t, 24, FindFrame([][]uint8{tall, wide}, shape).Box)
	for _, other := range []image.Rectangle{image.Rect(9, 9, 19, 19), image.Rect(1, 2, 9, 26), image.Rect(0, 0, 28, 28)} {
		require.Nil(t, FindFrame([][]uint8{tall, block(other)}, shape), other)
	}
}

func TestADrawingIsInvertedScaledAndCentred(t *testing.T) {
	drawing := imaging.Paste(imaging.New(500, 300, color.Gray{200}), imaging.New(40, 200, color.Gray{90}), image.Pt(400, 20))
	outlined := imaging.Paste(imaging.New(506, 306, color.Black), drawing, image.Pt(3, 3))
	small := imaging.Paste(imaging.New(28, 28, color.Black), imaging.New(4, 20, color.White), image.Pt(3, 1))
	for name, img := range map[string]*image.NRGBA{"plain": drawing, "outlined": outlined, "chalk": imaging.Invert(outlined), "small": small} {
		pixels, err := Prepare(img, schema.Default(shape, 10))
		require.NoError(t, err, name)
		p := plane{pixels, 28, 28}
		x, y := p.centre()
		require.LessOrEqual(t, max(math.Abs(x-14), math.Abs(y-14)), 0.5, name)
		require.Equal(t, image.Pt(4, 20), p.bounds(127).Size(), name)
	}
}

func TestAnImageOfTheDataSetIsLeftAsItIs(t *testing.T) {
	for _, own := range [][]uint8{block(image.Rect(11, 8, 20, 22)), make([]uint8, 784)} {
		pixels, err := Prepare(imaging.Clone(plane{own, 28, 28}.image()), schema.Default(shape, 10))
		require.NoError(t, err)
		require.Equal(t, own, pixels)
	}
}

func FuzzPrepare(f *testing.F) {
	f.Add(uint8(1), []byte{255, 0, 255})
	f.Add(uint8(28), block(image.Rect(0, 0, 28, 27)))
	f.Fuzz(func(t *testing.T, width uint8, pix []byte) {
		if width == 0 || len(pix) < int(width) {
			return
		}
		p := plane{pix, int(width), len(pix) / int(width)}
		if pixels, err := Prepare(imaging.Clone(p.image()), schema.Default(shape, 10)); err == nil {
			require.Len(t, pixels, 784)
		}
	})
}
