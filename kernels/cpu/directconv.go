package cpu

import (
	"slices"

	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

// A convolution of stride 1 does not need all of im2col's patches. A copy of the padded image
// for each column of the window is enough, if its rows are cut to the width of the result.
// What a tap sees is then one run of values, which starts in the row of that tap.
//
// These kernels multiply those runs where they lie. Every sum has the order that it has in
// conv.go, so the two ways give the same bits.

// shifts describes the copies [Size[1],C,paddedH,outW] of an image [C,H,W].
type shifts struct {
	plan.Geometry
	set            *simd.Set
	outW, pixels   int // pixels is the size of a plane of the result
	paddedH, pitch int // of the padded image, from which the copies are made
}

func newShifts(set *simd.Set, g plan.Geometry) shifts {
	return shifts{
		Geometry: g,
		set:      set,
		outW:     g.OutW(),
		pixels:   g.OutH() * g.OutW(),
		paddedH:  g.H + g.Pad[0] + g.PadEnd[0],
		pitch:    g.W + g.Pad[1] + g.PadEnd[1],
	}
}

func (h *shifts) planeLen() int { return h.paddedH * h.outW }

// A tile reads whole rows of B, and so may pass the end of the last copy.
func (h *shifts) copiesLen() int { return roundUp(h.Size[1]*h.C*h.planeLen(), cacheLine) + stripCols }
func (h *shifts) paddedLen() int { return roundUp(h.C*h.paddedH*h.pitch+slack, cacheLine) }

// keepsWidth reports whether the result is as wide as the image, and a column of the window
// sees the image as it is. The copy for that column then serves as the padded image.
func (h *shifts) keepsWidth() bool {
	return h.outW == h.W && h.Pad[1]%h.Dilation[1] == 0 && max(h.Pad[1], h.PadEnd[1]) < h.W
}

// start returns where the copies have the values that a tap sees in a plane.
func (h *shifts) start(plane, ky, kx int) int {
	return (kx*h.C+plane)*h.planeLen() + ky*h.Dilation[0]*h.outW
}

// workspace cuts the padded image and the copies from a thread's memory, and returns the rest.
func (h *shifts) workspace(s *scratch) (padded, copies, rest []float32) {
	padded, rest = s.temp[:h.paddedLen()], s.temp[h.paddedLen():]
	copies, rest = rest[:h.copiesLen()], rest[h.copiesLen():]
	if h.keepsWidth() {
		padded = copies[h.start(0, 0, h.Pad[1]/h.Dilation[1]):][:h.C*h.planeLen()]
	}
	clear(padded)
	return padded, copies, rest
}

// fill makes the copies of an image. The margins of padded must hold zeros, and keep them.
func (h *shifts) fill(copies, padded, image []float32) {
	if h.keepsWidth() {
		h.fillKeepingWidth(copies, padded, image)
		return
	}
	for plane := range h.C {
		inside := padded[(plane*h.paddedH+h.Pad[0])*h.pitch+h.Pad[1]:]
		for y := range h.H {
			copy(inside[y*h.pitch:], image[(plane*h.H+y)*h.W:][:h.W])
		}
	}
	rows := h.C * h.paddedH
	for kx := range h.Size[1] {
		to, from := copies[h.start(0, 0, kx):], padded[kx*h.Dilation[1]:]
		// The last strip spills into the next row, so it goes first.
		whole := h.outW &^ 7
		if whole < h.outW {
			h.set.CopyRows(to[whole:], h.outW, from[whole:], h.pitch, rows, h.outW-whole)
		}
		if whole > 0 {
			h.set.Pack(to, h.outW, from, h.pitch, rows, whole)
		}
	}
}

// fillKeepingWidth shifts all the rows as one run, and then clears the columns that wrapped around.
func (h *shifts) fillKeepingWidth(copies, padded, image []float32) {
	size := h.H * h.W
	for plane := range h.C {
		copy(padded[plane*h.planeLen()+h.Pad[0]*h.W:], image[plane*size:][:size])
	}
	for kx := range h.Size[1] {
		to := copies[h.start(0, 0, kx):][:len(padded)]
		var from, end int // These columns lie in the padding.
		switch left := kx*h.Dilation[1] - h.Pad[1]; {
		case left > 0:
			copy(to, padded[left:])
			from, end = h.W-left, h.W
		case left < 0:
			copy(to[-left:], padded)
			from, end = 0, -left
		}
		for x := from; x < end; x++ {
			for i, step := x, h.W; i < len(to); i += step {
				to[i] = 0
			}
		}
	}
}

// directConv returns nil for a convolution that these kernels do not suit.
func (p *program) directConv(c *convolution) kernel {
	if p.set.MultiplyIndirect == nil || c.Stride != [2]int{1, 1} {
		return nil
	}
	switch c.Pass {
	case plan.Forward:
		return p.directForward(c)
	case plan.InputGrad:
		return p.directInputGrad(c)
	default:
		return p.directFilterGrad(c)
	}
}

// isCompact reports whether the padded image is not much larger than a plane of the result.
// Otherwise the copies would take more time and memory than patches do.
func (h *shifts) isCompact() bool { return h.paddedH*h.pitch <= 3*h.pixels }

// fillsTiles reports whether a plane is large enough for most of its tiles' work to be of use.
func (h *shifts) fillsTiles() bool { return 4*h.pixels >= 3*roundUp(h.pixels, h.set.TileCols) }

// multiplyShifted computes out[rows,pixels] = t.A x the runs of t.B that t.Starts lists.
func (h *shifts) multiplyShifted(t *simd.IndirectTile, out, spare []float32, rows int) {
	a, b, width := t.A, t.B, h.set.TileCols
	for j := 0; j < h.pixels; j += width {
		cols := min(width, h.pixels-j)
		t.B = b[j:]
		for i := 0; i < rows; i += simd.TileRows {
			t.Rows = min(simd.TileRows, rows-i)
			t.A = a[i*len(t.Starts):]
			if cols == width && t.Runs == 0 {
				t.C, t.StrideC = out[i*h.pixels+j:], h.pixels
				h.set.MultiplyIndirect(t)
				continue
			}
			t.C, t.StrideC = spare[:t.Rows*width], width
			clear(t.C)
			h.set.MultiplyIndirect(t)
			for r := range t.Rows {
				copy(out[(i+r)*h.pixels+j:][:cols], spare[r*width:])
			}
		}
	}
}

// spareLen is the room that multiplyShifted needs for one tile.
const spareLen = simd.TileRows * stripCols

// indirectTile returns a tile that has those starts.
func indirectTile(starts []int32) simd.IndirectTile {
	return simd.IndirectTile{Starts: starts, LargestStart: int(slices.Max(starts))}
}

func (p *program) directForward(c *convolution) kernel {
	h := newShifts(p.set, c.Geometry)
	if !h.isCompact() || !h.fillsTiles() {
		return nil
	}
	var starts []int32
	for plane := range c.C {
		for tap := range c.Taps() {
			starts = append(starts, int32(h.start(plane, tap/c.Size[1], tap%c.Size[1])))
		}
	}
	tile := indirectTile(starts)
	tile.A = c.filters
	p.reserveTemp(h.paddedLen() + h.copiesLen() + spareLen)
	return p.splitFinely(c.N, c.imageCost(), func(s *scratch, from, to int) {
		padded, copies, spare := h.workspace(s)
		for n := from; n < to; n++ {
			h.fill(copies, padded, c.image(n))
			s.indirect = tile
			s.indirect.B = copies
			h.multiplyShifted(&s.indirect, c.output(n), spare, c.F)
			c.finish(c.output(n))
		}
	})
}

// directInputGrad slides the mirrored window over Y. It sums each tap over the filters first.
func (p *program) directInputGrad(c *convolution) kernel {
	mirrored := plan.Geometry{Window: c.Window, C: c.F, H: c.outH, W: c.outW}
	for axis := range 2 {
		reach := c.Dilation[axis] * (c.Size[axis] - 1)
		mirrored.Pad[axis], mirrored.PadEnd[axis] = reach-c.Pad[axis], reach-c.PadEnd[axis]
		if min(mirrored.Pad[axis], mirrored.PadEnd[axis]) < 0 {
			return nil
		}
	}
	h := newShifts(p.set, mirrored)
	// Padding adds terms that im2col does not have, of which a small plane has too many.
	if !h.isCompact() || !h.fillsTiles() || 2*h.pixels > 3*c.patchCols {
		return nil
	}
	taps := c.Taps()
	var starts []int32
	for tap := range taps {
		opposite := taps - 1 - tap
		for f := range c.F {
			starts = append(starts, int32(h.start(f, opposite/c.Size[1], opposite%c.Size[1])))
		}
	}
	tile := indirectTile(starts)
	tile.Runs = taps
	p.reserveTemp(h.paddedLen() + h.copiesLen() + spareLen + len(c.filters))
	return p.splitFinely(c.N, c.imageCost(), func(s *scratch, from, to int) {
		padded, copies, rest := h.workspace(s)
		spare, filters := rest[:spareLen], rest[spareLen:] // These filters are [C,Taps,F].
		c.set.Transpose(filters, c.F, c.filters, c.patchRows, c.F, c.patchRows)
		for n := from; n < to; n++ {
			h.fill(copies, padded, c.output(n))
			s.indirect = tile
			s.indirect.A, s.indirect.B = filters, copies
			h.multiplyShifted(&s.indirect, c.image(n), spare, c.C)
		}
	})
}

// directFilterGrad computes sums[Size[0],Size[1],C,F] += copies x transpose(Y) for each image of a
// group, and then puts the sums in the order of the filters.
func (p *program) directFilterGrad(c *convolution) kernel {
	// pixelBlock is the depth of one product, whose part of Y then stays in the first-level cache.
	const pixelBlock = 256
	h := newShifts(p.set, c.Geometry)
	pitch := roundUp(c.F, p.set.Lanes)
	if !h.isCompact() || 4*c.F < 3*pitch {
		return nil
	}
	rows := c.Size[1] * c.C // for each row of the window
	sumsLen := c.patchRows * pitch
	p.reserveTemp(h.paddedLen() + h.copiesLen() + sumsLen + pixelBlock*pitch)
	return p.splitFinely(c.Groups, c.imageCost()*ceilDiv(c.N, c.Groups), func(s *scratch, from, to int) {
		padded, copies, rest := h.workspace(s)
		sums, block := rowMajor(rest[:sumsLen], pitch), rowMajor(rest[sumsLen:], pitch)
		for group := from; group < to; group++ {
			clear(sums.values)
			first, end := c.Group(group)
			for n := first; n < end; n++ {
				h.fill(copies, padded, c.image(n))
				for pixel := 0; pixel < h.pixels; pixel += pixelBlock {
					depth := min(pixelBlock, h.pixels-pixel)
					c.set.Transpose(block.values, pitch, c.output(n)[pixel:], h.pixels, c.F, depth)
					for ky := range c.Size[0] {
						runs := rowMajor(copies[h.start(0, ky, 0)+pixel:], h.planeLen())
						s.multiply(c.set, sums.from(ky*rows), runs, block, rows, c.F, depth, true)
					}
				}
			}
			c.storeFilterGrad(group, sums)
		}
	})
}

// storeFilterGrad writes sums[Taps,C,F] as a group's filters [F,C,Taps].
func (c *convolution) storeFilterGrad(group int, sums matrix) {
	taps := c.Taps()
	filters := c.filters[group*c.F*c.patchRows:]
	for plane := range c.C {
		c.set.Transpose(filters[plane*taps:], c.patchRows, sums.from(plane).values, c.C*sums.rowStep, taps, c.F)
	}
}
