package picture

import "image"

// A turn says where a pixel of the upright picture is in the stored one. Its x and y are
// swapped first, and then each is counted from the far side.
type turn struct{ swap, flipX, flipY bool }

// turns has the turn for each of Exif's orientations, apart from 1, which is upright.
var turns = map[int]turn{
	2: {flipX: true},
	3: {flipX: true, flipY: true},
	4: {flipY: true},
	5: {swap: true},
	6: {swap: true, flipY: true},
	7: {swap: true, flipX: true, flipY: true},
	8: {swap: true, flipX: true},
}

// upright undoes an orientation that a camera recorded.
func (p Picture) upright(orientation int) Picture {
	t, needed := turns[orientation]
	if !needed {
		return p
	}
	stored := p.Rect.Size()
	bounds := p.Rect
	if t.swap {
		bounds = image.Rect(0, 0, stored.Y, stored.X)
	}
	turned := Picture{NRGBA: image.NewNRGBA(bounds)}
	t.copyPixels(turned.Pix, p.Pix, stored)
	if p.deep != nil {
		turned.deep = image.NewRGBA64(bounds)
		t.copyPixels(turned.deep.Pix, p.deep.Pix, stored)
	}
	return turned
}

// copyPixels fills an upright picture from one that is stored with that size.
func (t turn) copyPixels(upright, stored []uint8, size image.Point) {
	area := size.X * size.Y
	pixelBytes := len(stored) / area
	for i := range area {
		x, y := i%size.X, i/size.X
		if t.swap {
			x, y = i/size.Y, i%size.Y
		}
		if t.flipX {
			x = size.X - 1 - x
		}
		if t.flipY {
			y = size.Y - 1 - y
		}
		from := (y*size.X + x) * pixelBytes
		copy(upright[i*pixelBytes:], stored[from:from+pixelBytes])
	}
}
