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
	// These count the blocks of channels that a piece has, which may be a share of the tensors' blocks.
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
	ahead         *simd.Lookahead
}

// squareLen is the size of a point of 16 x 16 filters: a cell of out channels for each in channel.
const squareLen = cellLen * cellLen

// pointAt returns the offset of a square in packed filters [outBlocks,points,inBlocks,16,16].
func (c *blockedConv) pointAt(outBlock, point, inBlock int) int {
	return ((outBlock*c.method.points()+point)*c.inBlocks + inBlock) * squareLen
}

// pointsLen is the size of a piece's points.
func (c *blockedConv) pointsLen() int { return c.pointAt(c.outBlocks, 0, 0) }

// fillsBlocks reports whether so many channels leave little of their blocks empty.
func fillsBlocks(channels int) bool {
	return 4*channels >= 3*roundUp(channels, cellLen) || channels > 2*cellLen
}

// fitsOffsets reports whether a padded image and the filters are well within the reach of an int32.
func fitsOffsets(o plan.Conv) bool {
	const limit = 1 << 27
	height, width := o.H+o.Pad[0]+o.PadEnd[0], o.W+o.Pad[1]+o.PadEnd[1]
	return max(o.C, o.F) <= limit/height/width && o.C*o.F*o.Taps() <= limit
}

// blockedConv returns nil for a convolution that these kernels do not suit. That does not depend
// on the number of images, so an image gets the same result in any batch.
func (p *program) blockedConv(o plan.Conv, _ int) []step {
	if p.set.Blocked == nil || !fillsBlocks(o.C) || !fillsBlocks(o.F) || !fitsOffsets(o) {
		return nil
	}
	plain := p.newConvolution(o)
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

// minPixels is the fewest pixels of out that fill the tiles of a product.
const minPixels = 64

// pixelsAtOnce is how many pixels of out should share one reading of the points. A low number keeps
// everything in the nearer caches.
func (c *blockedConv) pixelsAtOnce() int {
	switch {
	case c.inBlocks*c.outBlocks > 32: // So many points do not stay in a core's cache anyway.
		return 4 * minPixels
	case c.Pass == plan.FilterGrad: // The points are written as well as read.
		return 2 * minPixels
	}
	return minPixels
}

// bands returns the number of bands into which an image is cut. It is enough for each to stay in the
// cache, and is at least as many as are wanted, as far as that leaves the bands large enough.
func (c *blockedConv) bands(wanted int) int {
	const maxCells = 4096 // They take an eighth to a half of a second-level cache.
	cells := c.inBlocks*c.in.pixels() + c.outBlocks*c.out.pixels()
	forCache := min(ceilDiv(cells, maxCells), c.out.pixels()/c.pixelsAtOnce())
	forThreads := min(wanted, c.out.pixels()/minPixels)
	return max(1, min(max(forCache, forThreads), c.out.size[0]/(2*c.method.rowUnit())))
}

// cut returns the pieces by their number of images, less one, and then by band. There are pieces
// of several images only if an image is one band.
func (c *blockedConv) cut(maxImages, bands int, makePiece func(span) *piece) [][]*piece {
	const mostImages = 16 // Each number of images has tables of its own.
	height, unit := c.out.size[0], c.method.rowUnit()
	units := ceilDiv(height, unit)
	pieces := make([][]*piece, 1)
	for band := range bands {
		top, bottom := units*band/bands*unit, units*(band+1)/bands*unit
		pieces[0] = append(pieces[0], makePiece(span{1, top, min(bottom, height)}))
	}
	for images := 2; bands == 1 && images <= min(maxImages, mostImages, c.pixelsAtOnce()/c.out.pixels()); images++ {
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

// memoryFor divides some of a thread's memory for a piece.
func (c *blockedConv) memoryFor(piece *piece, s *scratch, temp, points []float32) pieceMemory {
	inLen, outLen := c.inBlocks*piece.inMap.blockLen, c.outBlocks*piece.outMap.blockLen
	return pieceMemory{in: temp[:inLen], out: temp[inLen:][:outLen], work: temp[inLen+outLen:], points: points, ahead: &s.ahead}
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

// divisorUpTo returns the largest divisor of n that is at most limit.
func divisorUpTo(n, limit int) int {
	for n%limit != 0 {
		limit--
	}
	return limit
}
