//go:build unix

package main

import (
	"fmt"
	"image"
	"image/color"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
)

func TestAFileOfTorchSaveIsNamedWithItsRemedy(t *testing.T) {
	d := newDesk(t)
	d.write("rows.csv", []byte("label,size\na,1.5\nb,2.5\n"))
	d.write("new.pt", datafiletest.NPZ(map[string][]byte{"model/data.pkl": nil}))
	d.write("old.pt", []byte("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."))
	for _, file := range []string{"new.pt", "old.pt"} {
		_, stderr := d.exits(1, "--train rows.csv --batch-size 2 --init", file)
		require.Regexp(t, file+`.*torch\.save wrote.*safetensors\.torch\.save_file`, stderr)
	}
}

// faintStripe is a 16-bit picture whose levels are at most 120.
func faintStripe(class string, noise int) image.Image {
	img := image.NewGray16(image.Rect(0, 0, 4, 4))
	for i := range 4 {
		x, y := i, 1
		if class == "down" {
			x, y = 1, i
		}
		img.SetGray16(x, y, color.Gray16{uint16(120 - noise)})
	}
	return img
}

func TestFaint16BitPicturesAreLearnedAndPredicted(t *testing.T) {
	d := newDesk(t)
	for i := range 12 {
		split := []string{"training_set", "training_set", "test_set"}[i%3]
		class := []string{"across", "down"}[i%2]
		format := []string{"png", "tif"}[i/6]
		d.saveImage(fmt.Sprintf("data/scans/%s/%s/%d.%s", split, class, i, format), faintStripe(class, i))
	}
	d.saveImage("new.png", faintStripe("down", 20))
	for _, features := range []string{"", "--features numeric"} {
		r := d.train("--data-dir data --batch-size 4 --steps 100 --save model", features)
		require.EqualValues(t, 1, *r.TestAccuracy, features)
		stdout, _ := d.run("predict --weights model new.png")
		require.Contains(t, stdout, "new.png,1,down,", features)
	}
}
