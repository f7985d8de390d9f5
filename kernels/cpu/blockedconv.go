package cpu

import (
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

func init() { registerSteps((*program).blockedConv) }

// A convolution of many channels is computed in the blocked layout of cells.go, one piece at a time.
// A piece is a few small images or a band of a large one, and stays in a core's cache. Each sum has
// an order that does not depend on the pieces, and so neither on the threads.

// A blockedConv slides a window over the tensor in, and gets the tensor out. These are X and Y, but
// for an InputGrad they are Y and X. A FilterGrad reads both.
type blockedConv struct {
	*convolution
	loops   *simd.Blocked
	method  convMethod
	in, out planes
	// These are all the blocks of channels, but for a FilterGrad they are those of one task.
	inBlocks, outBlocks int
}

// A convMethod is a way to compute pieces: Winograd's, or the direct one.
type convMethod interface {
	// name goes into the program's arithmetic.
	name() string
	// points is the number of values that stand for one window of a filter.
	points() int
	// rowUnit is the number of rows of out at whose multiples a band may start.
	rowUnit() int
	// pack turns taps[Taps,16,16] into the points of those filters, which are step apart.
	pack(points []float32, step int, taps []float32)
	// unpack does the opposite for their gradient.
	unpack(taps, points []float32, step int)
	// slidingPiece computes a span of out.
	slidingPiece(s span) *piece
	// filterGradPiece sums the gradient by the points over a span of out.
	filterGradPiece(s span) *piece
}

// A piece is the tables and the work for one span of out, in whichever images.
type piece struct {
	span
	inMap, outMap cellMap
	workLen       int
	compute       func(m pieceMemory)
}

// pieceMemory is what a piece works on.
type pieceMemory struct {
	in, out, work []float32
	points        []float32 // the packed filters, or their gradient
	resume        bool      // continue the sums of that gradient
}

// squareLen is the size of a point of 16 x 16 filters: a cell of out channels for each in channel.
const squareLen = cellLen * cellLen

// pointAt returns the offset of a square in packed filters [outBlocks,points,inBlocks,16,16].
func (c *blockedConv) pointAt(outBlock, point, inBlock int) int {
	return ((outBlock*c.method.points()+point)*c.inBlocks + inBlock) * squareLen
}

// pointsLen is the size of the packed filters.
func (c *blockedConv) pointsLen() int { return c.pointAt(c.outBlocks, 0, 0) }

// fillsBlocks reports whether at least three quarters of the channels in whole blocks are real ones.
func fillsBlocks(channels int) bool {
	return 4*channels >= 3*roundUp(channels, cellLen) || channels > 2*cellLen
}

// maxBlockedValues keeps the offsets within a row, or within the packed filters, far inside an int32.
const maxBlockedValues = 1 << 24

// blockedConv returns nil for a convolution that these kernels do not suit.
func (p *program) blockedConv(o plan.Conv, _ int) []step {
	plain := p.newConvolution(o)
	if p.set.Blocked == nil || !fillsBlocks(plain.C) || !fillsBlocks(plain.F) {
		return nil
	}
	if max(plain.C*plain.F, max(plain.C, plain.F)*plain.pitch)*plain.Taps() > maxBlockedValues {
		return nil
	}
	c := &blockedConv{
		convolution: plain,
		loops:       p.set.Blocked,
		in:          planes{plain.x, plain.C, [2]int{plain.H, plain.W}},
		out:         planes{plain.y, plain.F, [2]int{plain.outH, plain.outW}},
	}
	if c.Pass == plan.InputGrad {
		c.in, c.out = c.out, c.in
	}
	c.inBlocks, c.outBlocks = c.in.blocks(), c.out.blocks()
	switch {
	case suitsWinograd(c.Geometry):
		c.method = winograd{c}
	case suitsStrided(c.Geometry):
		c.method = newStrided(c)
	default:
		return nil
	}
	p.uses(c.method.name())
	if c.Pass == plan.FilterGrad {
		return []step{wholeOp(o, p.blockedFilterGrad(c))}
	}
	return p.blockedSlide(c)
}

// pixelsAtOnce is how many pixels of out should share one reading of the packed filters. It is
// low while everything fits the first-level cache, and grows as the filters move further away.
func (c *blockedConv) pixelsAtOnce() int {
	if c.inBlocks*c.outBlocks <= 32 {
		return 64
	}
	return 256
}

// cut returns the pieces by their number of images, less one, and then by band. Only pieces
// of one image are cut into bands, of which there are at least minBands if the rows allow it.
func (c *blockedConv) cut(maxImages, minBands int, makePiece func(span) *piece) [][]*piece {
	const maxCells = 4096 // An eighth to a half of a second-level cache.
	height, unit := c.out.size[0], c.method.rowUnit()
	cells := c.inBlocks*c.in.pixels() + c.outBlocks*c.out.pixels()
	units := ceilDiv(height, unit)
	bands := max(minBands, ceilDiv(cells, maxCells))
	bands = max(1, min(bands, units/2, c.out.pixels()/c.pixelsAtOnce()))

	pieces := make([][]*piece, 1)
	for band := range bands {
		top, bottom := units*band/bands*unit, units*(band+1)/bands*unit
		pieces[0] = append(pieces[0], makePiece(span{1, top, min(bottom, height)}))
	}
	for images := 2; bands == 1 && images <= maxImages && images*c.out.pixels() <= c.pixelsAtOnce(); images++ {
		pieces = append(pieces, []*piece{makePiece(span{images, 0, height})})
	}
	return pieces
}

// tempLen is the most memory that one of the pieces needs.
func (c *blockedConv) tempLen(pieces [][]*piece) int {
	most := 0
	for _, bands := range pieces {
		for _, piece := range bands {
			most = max(most, c.inBlocks*piece.inMap.blockLen+c.outBlocks*piece.outMap.blockLen+piece.workLen)
		}
	}
	return most
}

// memoryFor divides a thread's memory for a piece.
func (c *blockedConv) memoryFor(piece *piece, temp, points []float32) pieceMemory {
	inLen, outLen := c.inBlocks*piece.inMap.blockLen, c.outBlocks*piece.outMap.blockLen
	return pieceMemory{in: temp[:inLen], out: temp[inLen:][:outLen], work: temp[inLen+outLen:], points: points}
}

// blockedSlide returns the steps of Forward and InputGrad. The threads first pack the filters together.
func (p *program) blockedSlide(c *blockedConv) []step {
	pack := step{whole: p.packFilters(c), accesses: []access{reads(c.Filters), writes(packedFiltersMemory)}}
	threads, minBands := len(p.scratch), 1
	if !p.splitsByImage(c.N) {
		minBands = ceilDiv(4*threads, c.N)
	}
	pieces := c.cut(ceilDiv(c.N, threads), minBands, c.method.slidingPiece)
	bands := len(pieces[0])
	p.reserveTemp(c.tempLen(pieces))
	in, out := c.X, c.Y
	if c.Pass == plan.InputGrad {
		in, out = out, in
	}
	slide := step{
		images:   c.N,
		cost:     c.imageCost(),
		grain:    len(pieces),
		accesses: []access{readsImages(in), writesImages(out), reads(c.Bias), reads(packedFiltersMemory)},
	}
	return []step{pack, p.byImage(slide, bands, func(s *scratch, from, to int) {
		for item := from; item < to; {
			image := item / bands
			piece := pieces[min(len(pieces), to-item)-1][item%bands]
			m := c.memoryFor(piece, s.temp, p.packedFilters)
			piece.inMap.load(c.loops, m.in, image, 0, c.inBlocks)
			piece.compute(m)
			piece.outMap.store(c.loops, m.out, image)
			if c.Pass == plan.Forward {
				for n := range piece.images {
					c.finishRows(c.output(image+n), piece.top, piece.bottom)
				}
			}
			item += piece.images
		}
	})}
}

// tapPlaces says where taps[Taps,16,16] has the cells of 16 consecutive windows of a filter.
func (c *blockedConv) tapPlaces() simd.Offsets {
	var places []int32
	for channel := range cellLen {
		for tap := range c.Taps() {
			places = append(places, int32(tap*squareLen+channel*cellLen))
		}
	}
	return simd.NewOffsets(places)
}

// packFilters returns the kernel that fills the program's packedFilters.
func (p *program) packFilters(c *blockedConv) kernel {
	taps, places := c.Taps(), c.tapPlaces()
	grow(&p.packedFilters, c.pointsLen())
	p.reserveTemp(taps * squareLen)
	return p.split(c.outBlocks*c.inBlocks, 200*taps, func(s *scratch, from, to int) {
		square := s.temp[:taps*squareLen]
		for item := from; item < to; item++ {
			outBlock, inBlock := item/c.inBlocks, item%c.inBlocks
			firstOut, firstIn := outBlock*cellLen, inBlock*cellLen
			outs, ins := min(cellLen, c.out.channels-firstOut), min(cellLen, c.in.channels-firstIn)
			if ins < cellLen {
				clear(square)
			}
			if c.Pass == plan.Forward {
				filters := c.filters[firstOut*c.patchRows+firstIn*taps:]
				c.loops.ToCells(square, places.First(ins*taps), filters, c.patchRows, outs)
			} else {
				window := places.First(taps)
				for f := range ins {
					filter := c.filters[(firstIn+f)*c.patchRows+firstOut*taps:]
					c.loops.ToCells(square[f*cellLen:], window, filter, taps, outs)
				}
			}
			c.method.pack(p.packedFilters[c.pointAt(outBlock, 0, inBlock):], c.inBlocks*squareLen, square)
		}
	})
}

// divisorUpTo returns the largest divisor of n that is at most limit.
func divisorUpTo(n, limit int) int {
	for n%limit != 0 {
		limit--
	}
	return limit
}

// blockedFilterGrad gives a task one group of images, and some blocks of the channels and the filters.
// They are few enough for their sums to stay in the cache, and for every thread to get a task.
func (p *program) blockedFilterGrad(c *blockedConv) kernel {
	const maxBlocks = 6
	c.inBlocks, c.outBlocks = divisorUpTo(c.inBlocks, maxBlocks), divisorUpTo(c.outBlocks, maxBlocks)
	inParts := func() int { return c.in.blocks() / c.inBlocks }
	parts := func() int { return inParts() * c.out.blocks() / c.outBlocks }
	for c.Groups*parts() < len(p.scratch) && c.inBlocks*c.outBlocks > 1 {
		if c.inBlocks >= c.outBlocks {
			c.inBlocks = divisorUpTo(c.in.blocks(), c.inBlocks-1)
		} else {
			c.outBlocks = divisorUpTo(c.out.blocks(), c.outBlocks-1)
		}
	}
	groupImages := ceilDiv(c.N, c.Groups)
	pieces := c.cut(groupImages, 1, c.method.filterGradPiece)
	places, pointsLen := c.tapPlaces(), c.pointsLen()
	p.reserveTemp(pointsLen + max(c.tempLen(pieces), c.Taps()*squareLen))
	threads := p.threadsFor(float64(c.N) * float64(c.imageCost()))
	do := func(thread, task int) {
		points, temp := p.scratch[thread].temp[:pointsLen], p.scratch[thread].temp[pointsLen:]
		group, part := task/parts(), task%parts()
		firstIn, firstOut := part%inParts()*c.inBlocks, part/inParts()*c.outBlocks
		first, end := c.Group(group)
		if first == end {
			clear(points)
		}
		for image := first; image < end; {
			bands := pieces[min(len(pieces), end-image)-1]
			for _, piece := range bands {
				m := c.memoryFor(piece, temp, points)
				m.resume = image > first || piece.top > 0
				piece.inMap.load(c.loops, m.in, image, firstIn, c.inBlocks)
				piece.outMap.load(c.loops, m.out, image, firstOut, c.outBlocks)
				piece.compute(m)
			}
			image += bands[0].images
		}
		c.unpackFilterGrad(c.filters[group*c.F*c.patchRows:], firstOut, firstIn, points, temp, places)
	}
	return func() { p.pool.run(threads, c.Groups*parts(), do) }
}

// unpackFilterGrad writes a task's sums to filters[F,C,Taps], from those blocks of F and C on.
func (c *blockedConv) unpackFilterGrad(filters []float32, firstOut, firstIn int, points, temp []float32, places simd.Offsets) {
	taps := c.Taps()
	for outBlock := range c.outBlocks {
		for inBlock := range c.inBlocks {
			f, channel := (firstOut+outBlock)*cellLen, (firstIn+inBlock)*cellLen
			c.method.unpack(temp, points[c.pointAt(outBlock, 0, inBlock):], c.inBlocks*squareLen)
			windows := places.First(min(cellLen, c.C-channel) * taps)
			c.loops.FromCells(temp, windows, filters[f*c.patchRows+channel*taps:], c.patchRows, min(cellLen, c.F-f))
		}
	}
}

// addFilterGradTiles lists the tiles of one point's gradient. In each, the cells of a block of in
// are a, and those of a block of out are b. The blocks start at a and b, and are blockA and blockB apart.
func (c *blockedConv) addFilterGradTiles(tiles *tileList, shape simd.TileShape, point, a, blockA, b, blockB int) {
	for outBlock := 0; outBlock < c.outBlocks; outBlock += shape.Blocks {
		for inBlock := range c.inBlocks {
			for row := 0; row < cellLen; row += shape.Rows {
				tiles.add(c.pointAt(outBlock, point, inBlock)+row*cellLen, a+inBlock*blockA+row, b+outBlock*blockB)
			}
		}
	}
}

// filterGradShape is the shape of those tiles, whose rows are channels and so always come out even.
func (c *blockedConv) filterGradShape() simd.TileShape {
	return tileShape(c.loops, c.outBlocks, func(int) int { return cellLen })
}
