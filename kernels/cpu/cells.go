package cpu

import "github.com/trainer/trainer/internal/device/simd"

// The arena holds each image as planes, one for each channel. The kernels of blockedconv.go copy
// a piece of a tensor into the blocked layout, where 16 channels of a pixel make one cell, and copy
// their results back. Tables say where each pixel goes, so padding and strides cost no extra pass.

const cellLen = simd.BlockChannels

// planes is a tensor [N,channels,size[0],size[1]] in the arena.
type planes struct {
	values   []float32
	channels int
	size     [2]int
}

func (t planes) pixels() int { return t.size[0] * t.size[1] }
func (t planes) blocks() int { return ceilDiv(t.channels, cellLen) }

// images returns a range of the images.
func (t planes) images(from, to int) []float32 {
	size := t.channels * t.pixels()
	return t.values[from*size : to*size]
}

// block returns the values from a block's first plane on, and its number of channels.
func (t planes) block(image, block int) (values []float32, channels int) {
	first := block * cellLen
	return t.values[(image*t.channels+first)*t.pixels():], min(cellLen, t.channels-first)
}

// A span is the rows from top up to bottom of some consecutive images.
type span struct{ images, top, bottom int }

// nowhere is the place of a pixel that has no part in a convolution.
const nowhere = -1

// A cellMap places the pixels of a span in cells. Each block of channels has blockLen values.
type cellMap struct {
	tensor     planes
	firstPixel int
	places     []simd.Offsets // of each image's pixels
	padding    []int32        // the cells that have no pixel
	blockLen   int            // Its last cell is a spare one, for the pixels that go nowhere.
}

// newCellMap maps the part of a span that lies within the tensor. place gives offsets below length.
func newCellMap(t planes, s span, length int, place func(image, y, x int) int) cellMap {
	top, bottom := max(s.top, 0), min(s.bottom, t.size[0])
	// An odd number of cells keeps the blocks from sharing their sets of the cache.
	cells := (length/cellLen + 1) | 1
	m := cellMap{tensor: t, firstPixel: top * t.size[1], blockLen: cells * cellLen}
	used := make([]bool, cells)
	for image := 0; image < s.images && top < bottom; image++ {
		var places []int32
		for y := top; y < bottom; y++ {
			for x := range t.size[1] {
				at := place(image, y, x)
				if at == nowhere {
					at = m.blockLen - cellLen
				}
				used[at/cellLen] = true
				places = append(places, int32(at))
			}
		}
		m.places = append(m.places, simd.NewOffsets(places))
	}
	for cell := range length / cellLen {
		if !used[cell] {
			m.padding = append(m.padding, int32(cell*cellLen))
		}
	}
	return m
}

// load fills cells with some blocks of the images from the first on, and pads them with zeros.
func (m *cellMap) load(loops *simd.Blocked, cells []float32, firstImage, firstBlock, blocks int) {
	for block := range blocks {
		to := cells[block*m.blockLen:]
		for _, at := range m.padding {
			*(*[cellLen]float32)(to[at:]) = [cellLen]float32{}
		}
		for image, places := range m.places {
			from, channels := m.tensor.block(firstImage+image, firstBlock+block)
			loops.ToCells(to, places, from[m.firstPixel:], m.tensor.pixels(), channels)
		}
	}
}

// store copies such blocks back to the tensor. A pixel that has no cell gets zeros.
func (m *cellMap) store(loops *simd.Blocked, cells []float32, firstImage, firstBlock, blocks int) {
	for block := range blocks {
		from := cells[block*m.blockLen:][:m.blockLen]
		clear(from[m.blockLen-cellLen:])
		for image, places := range m.places {
			to, channels := m.tensor.block(firstImage+image, firstBlock+block)
			loops.FromCells(from, places, to[m.firstPixel:], m.tensor.pixels(), channels)
		}
	}
}

// A frame lays out a rectangle of some images, which may reach into their padding. The pixels of
// each phase of the stride lie together, so a tap sees consecutive cells as its window moves.
type frame struct {
	images               int
	corner, size, stride [2]int
}

// side is the number of rows or columns in a phase.
func (f frame) side(axis int) int { return ceilDiv(f.size[axis], f.stride[axis]) }

// at returns the offset of a pixel's cell, where y and x count from the corner.
func (f frame) at(image, y, x int) int {
	phase := y%f.stride[0]*f.stride[1] + x%f.stride[1]
	row := (phase*f.images+image)*f.side(0) + y/f.stride[0]
	return (row*f.side(1) + x/f.stride[1]) * cellLen
}

// cellMap leaves that many more cells after the frame's last, for tiles that run past it.
func (f frame) cellMap(t planes, more int) cellMap {
	cells := f.stride[0]*f.stride[1]*f.images*f.side(0)*f.side(1) + more
	rows := span{f.images, f.corner[0], f.corner[0] + f.size[0]}
	return newCellMap(t, rows, cells*cellLen, func(image, y, x int) int {
		x -= f.corner[1]
		if x < 0 || x >= f.size[1] {
			return nowhere
		}
		return f.at(image, y-f.corner[0], x)
	})
}

// every returns n offsets that are step apart.
func every(step, n int) simd.Offsets {
	list := make([]int32, n)
	for i := range list {
		list[i] = int32(i * step)
	}
	return simd.NewOffsets(list)
}

// A tileList collects the tiles of a simd.CellProduct.
type tileList struct{ c, a, b []int32 }

func (l *tileList) add(c, a, b int) {
	l.c = append(l.c, int32(c))
	l.a = append(l.a, int32(a))
	l.b = append(l.b, int32(b))
}

// in returns p with these tiles.
func (l *tileList) in(p simd.CellProduct) *simd.CellProduct {
	p.C, p.A, p.B = simd.NewOffsets(l.c), simd.NewOffsets(l.a), simd.NewOffsets(l.b)
	return &p
}

// cellTileHeight chooses the height of a product's tiles. covered gives the number of rows that tiles
// of some height would compute, with those that are wasted. Short ones must save a tenth of them.
func cellTileHeight(covered func(height int) int) int {
	if 10*covered(simd.ShortTile) < 9*covered(simd.TallTile) {
		return simd.ShortTile
	}
	return simd.TallTile
}
