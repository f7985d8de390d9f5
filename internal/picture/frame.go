package picture

import (
	"errors"
	"image"
	"math"
	"slices"

	"github.com/disintegration/imaging"

	"github.com/trainer/trainer/internal/schema"
)

// A plane is one channel, in which ink is light and paper is zero.
type plane struct {
	pix           []uint8
	width, height int
}

func planeOf(img *image.NRGBA) plane {
	w, h := img.Rect.Dx(), img.Rect.Dy()
	return plane{Scale(img, []int{1, h, w}), w, h}
}

func (p plane) image() *image.Gray {
	return &image.Gray{Pix: p.pix, Stride: p.width, Rect: image.Rect(0, 0, p.width, p.height)}
}

// border returns the outermost pixels, darkest first.
func (p plane) border() []uint8 {
	edge := slices.Concat(p.pix[:p.width], p.pix[len(p.pix)-p.width:])
	for y := range p.height {
		edge = append(edge, p.pix[y*p.width], p.pix[(y+1)*p.width-1])
	}
	slices.Sort(edge)
	return edge
}

// dark is the lightest level that counts as black.
const dark = 32

// bounds is the box around the pixels above a level, leaving out specks.
func (p plane) bounds(level uint8) image.Rectangle {
	rows, cols := make([]int, p.height), make([]int, p.width)
	for i, v := range p.pix {
		if v > level {
			rows[i/p.width]++
			cols[i%p.width]++
		}
	}
	x0, x1 := span(cols)
	y0, y1 := span(rows)
	return image.Rect(x0, y0, x1, y1)
}

// span covers the runs of ink that hold more than a fiftieth of the largest.
func span(ink []int) (from, to int) {
	type run struct{ from, to, ink int }
	var runs []run
	most := 0
	for i, n := range ink {
		if n == 0 {
			continue
		}
		if i == 0 || ink[i-1] == 0 {
			runs = append(runs, run{from: i})
		}
		last := &runs[len(runs)-1]
		last.to, last.ink = i+1, last.ink+n
		most = max(most, last.ink)
	}
	if runs = slices.DeleteFunc(runs, func(r run) bool { return 50*r.ink <= most }); len(runs) == 0 {
		return 0, 0
	}
	return runs[0].from, runs[len(runs)-1].to
}

// centre is the centre of mass, counted in pixels from the first.
func (p plane) centre() (x, y float64) {
	var mass float64
	for i, v := range p.pix {
		x, y, mass = x+float64(i%p.width*int(v)), y+float64(i/p.width*int(v)), mass+float64(v)
	}
	return x / max(1, mass), y / max(1, mass)
}

// FindFrame returns the frame that nearly all of a sample of grey images of that
// shape share, or nil.
func FindFrame(images [][]uint8, shape []int) *schema.Frame {
	height, width := shape[1], shape[2]
	var sides []int
	var byMass, byBox int
	for _, pix := range images {
		p := plane{pix, width, height}
		box, border := p.bounds(0), p.border()
		if box.Empty() || border[len(border)/4] > 0 {
			continue
		}
		sides = append(sides, max(box.Dx(), box.Dy()))
		if x, y := p.centre(); math.Hypot(x-float64(width/2), y-float64(height/2)) <= 1 {
			byMass++
		}
		if off := box.Min.Add(box.Max).Sub(image.Pt(width, height)); math.Hypot(float64(off.X), float64(off.Y)) <= 3 {
			byBox++
		}
	}
	most := func(n int) bool { return 10*n >= 9*len(images) }
	if len(sides) == 0 || !most(max(byMass, byBox)) {
		return nil
	}
	slices.Sort(sides)
	box := sides[len(sides)/2]
	alike := slices.DeleteFunc(sides, func(side int) bool { return side < box-2 || side > box+2 })
	if !most(len(alike)) || box < 8 || box > min(width, height) {
		return nil
	}
	return &schema.Frame{Box: box, ByMass: byMass > byBox}
}

// frame does to a drawing what was done to MNIST's: it makes the ink light on
// black, scales it to fit a box, and centres it.
func frame(img *image.NRGBA, shape []int, f schema.Frame) ([]uint8, error) {
	p, out := planeOf(img), plane{make([]uint8, shape[1]*shape[2]), shape[2], shape[1]}
	if border := p.border(); p.width == out.width && p.height == out.height && border[len(border)/4] < dark {
		return p.pix, nil // one of the data set's own
	}
	if !p.separateInk() {
		return nil, errors.New("the image is blank")
	}
	box := p.bounds(2 * dark) // above the blur of scaling and the ringing of JPEG
	scale := float64(f.Box) / float64(max(box.Dx(), box.Dy()))
	width, height := max(1, int(math.Round(float64(box.Dx())*scale))), max(1, int(math.Round(float64(box.Dy())*scale)))

	const fine = 4 // strokes are measured at this many times the final size
	p = planeOf(imaging.Resize(imaging.Crop(p.image(), box), fine*width, fine*height, imaging.Box))
	p.stretch(0)
	p = p.thickened(fine * float64(f.Box))
	p = planeOf(imaging.Resize(p.image(), width, height, imaging.Box))
	p.stretch(0)

	left, top := (out.width-width)/2, (out.height-height)/2
	if f.ByMass {
		x, y := p.centre()
		left, top = int(math.Round(float64(out.width/2)-x)), int(math.Round(float64(out.height/2)-y))
	}
	left, top = min(max(0, left), out.width-width), min(max(0, top), out.height-height)
	for y := range height {
		copy(out.pix[(top+y)*out.width+left:], p.pix[y*width:][:width])
	}
	return out.pix, nil
}

// separateInk takes the border for paper, and what differs most from it for ink.
// It reports whether there is any.
func (p plane) separateInk() bool {
	border := p.border()
	paper := border[len(border)/2]
	if paper-slices.Min(p.pix) > slices.Max(p.pix)-paper {
		for i := range p.pix {
			p.pix[i] = 255 - p.pix[i]
		}
		border, paper = p.border(), 255-paper
	}
	contrast := slices.Max(p.pix) - paper
	if contrast < dark {
		return false
	}
	// Grain and shadows lighten the paper by about as much as they darken it.
	p.stretch(paper + min(contrast/2, paper-border[len(border)/20]))
	return true
}

// stretch makes a level black, and the lightest pixel white.
func (p plane) stretch(black uint8) {
	white := max(1, int(slices.Max(p.pix))-int(black))
	for i, v := range p.pix {
		p.pix[i] = uint8(max(0, int(v)-int(black)) * 255 / white)
	}
}

// thickened widens the strokes of a fine pen, which would fade away, to the tenth
// of a figure's size that is usual.
func (p plane) thickened(size float64) plane {
	var area, outline float64
	for i, v := range p.pix {
		area += float64(v)
		if i%p.width > 0 && i >= p.width {
			outline += math.Hypot(float64(v)-float64(p.pix[i-1]), float64(v)-float64(p.pix[i-p.width]))
		}
	}
	stroke := 2 * area / max(1, outline)
	if stroke > size/16 {
		return p
	}
	r := int(math.Round((size/10 - stroke) / 2))
	out := plane{make([]uint8, (p.width+2*r)*(p.height+2*r)), p.width + 2*r, p.height + 2*r}
	for i, v := range p.pix {
		for y := 0; v > 0 && y <= 2*r; y++ {
			for x := 0; x <= 2*r; x++ {
				if at := (i/p.width+y)*out.width + i%p.width + x; (x-r)*(x-r)+(y-r)*(y-r) <= r*r+r {
					out.pix[at] = max(out.pix[at], v)
				}
			}
		}
	}
	return out
}
