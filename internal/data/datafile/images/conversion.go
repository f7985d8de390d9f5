package images

import (
	"errors"
	"fmt"
	"image"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/picture"
	"github.com/trainer/trainer/internal/formats/schema"
)

// A conversion says how a picture becomes the values of one example.
type conversion struct {
	// shape is [channels, height, width].
	shape []int
	// framedLike, if set, describes a model whose frame the picture is put into.
	framedLike *schema.Schema
	// deep says that the values are floats, which have room for 16 bits.
	deep bool
	// mayAddColor says that the shape has one channel only until a picture needs three.
	mayAddColor bool
	// sizeOf, if set, is the file whose size every picture must have.
	sizeOf string
}

// errColored makes reading start again with three channels.
var errColored = errors.New("an image is in colour")

// conversionFor returns the conversion for the model that o.Like describes.
func conversionFor(o raw.Options) (conversion, error) {
	// A model that neither standardises its input nor takes pixels has units of its own.
	takesImages := o.Like.Pixels || o.Like.Mean != nil || o.Training
	if !takesImages || !o.Like.ImageShaped() {
		return conversion{}, fmt.Errorf("the model takes features of shape %v, not images", o.Like.Input)
	}
	c := conversion{shape: o.Like.Input}
	if o.Like.Pixels && !o.Training {
		c.framedLike = o.Like
	}
	return c, nil
}

// conversionForNewModel scales pictures to a square of that side. If side is zero, they must
// all have the size of the first picture, which is in that file.
func conversionForNewModel(first picture.Picture, path string, side int) conversion {
	c := conversion{shape: []int{1, side, side}, mayAddColor: true}
	if side == 0 {
		c.shape = []int{1, first.Rect.Dy(), first.Rect.Dx()}
		c.sizeOf = path
	}
	return c
}

// inColor returns the conversion with three channels.
func (c conversion) inColor() conversion {
	c.shape = []int{3, c.shape[1], c.shape[2]}
	c.mayAddColor = false
	return c
}

func (c conversion) size() image.Point { return image.Pt(c.shape[2], c.shape[1]) }

func (c conversion) apply(p picture.Picture) (raw.Values, error) {
	if err := c.check(p); err != nil {
		return raw.Values{}, err
	}
	switch {
	case c.framedLike != nil:
		pixels, err := picture.Prepare(p.NRGBA, c.framedLike)
		return raw.Values{Bytes: pixels}, err
	case c.deep:
		return raw.Values{Floats: p.Levels(c.shape)}, nil
	}
	return raw.Values{Bytes: picture.Scale(p.NRGBA, c.shape)}, nil
}

// check refuses a picture that the conversion does not suit.
func (c conversion) check(p picture.Picture) error {
	size, wanted := p.Rect.Size(), c.size()
	switch {
	case c.sizeOf != "" && size != wanted:
		return fmt.Errorf("it is %d by %d, but %q is %d by %d; %w",
			size.X, size.Y, c.sizeOf, wanted.X, wanted.Y, raw.ErrSizesDiffer)
	case c.mayAddColor && c.deep && p.DeepColored():
		return errColored
	case c.mayAddColor && !c.deep && picture.Colored(p.NRGBA):
		return errColored
	}
	return nil
}
