package cpu

import "github.com/trainer/trainer/internal/device/simd"

// A filterGrad is the FilterGrad of a blockedConv. A task has one group of images, and a share of the
// blocks of both in and out. It sums the gradient by their points in its thread's memory.
type filterGrad struct {
	*blockedConv
	pieces [][]*piece
	places simd.Offsets // from tapPlaces
}

func (c *blockedConv) inShares() int { return c.in.blocks() / c.inBlocks }
func (c *blockedConv) shares() int   { return c.inShares() * c.out.blocks() / c.outBlocks }

// blockedFilterGrad makes the shares small enough for their sums to stay in the cache, and for
// the threads to be evenly busy.
func (p *program) blockedFilterGrad(c *blockedConv) kernel {
	const maxBlocks = 6
	c.inBlocks, c.outBlocks = divisorUpTo(c.inBlocks, maxBlocks), divisorUpTo(c.outBlocks, maxBlocks)
	for c.inBlocks*c.outBlocks > 1 && !p.splitsEvenly(c.Groups*c.shares()) {
		if c.inBlocks >= c.outBlocks {
			c.inBlocks = divisorUpTo(c.in.blocks(), c.inBlocks-1)
		} else {
			c.outBlocks = divisorUpTo(c.out.blocks(), c.outBlocks-1)
		}
	}
	g := filterGrad{c, c.cut(ceilDiv(c.N, c.Groups), c.bands(1), c.method.filterGradPiece), c.tapPlaces()}
	p.reserveTemp(c.pointsLen() + max(c.tempLen(g.pieces), c.Taps()*squareLen))
	threads, shares := p.threadsFor(float64(c.N)*float64(c.imageCost())), c.shares()
	task := func(thread, i int) { g.sum(&p.scratch[thread], i/shares, i%shares) }
	return func() { p.pool.run(threads, c.Groups*shares, task) }
}

// sum does one task.
func (g filterGrad) sum(s *scratch, group, share int) {
	points, temp := s.temp[:g.pointsLen()], s.temp[g.pointsLen():]
	filters := g.filters[group*g.F*g.patchRows:][:g.F*g.patchRows]
	firstIn, firstOut := share%g.inShares()*g.inBlocks, share/g.inShares()*g.outBlocks
	first, end := g.Group(group)
	if first == end {
		clear(points)
	}
	for image := first; image < end; {
		bands := g.pieces[min(len(g.pieces), end-image)-1]
		next := image + bands[0].images
		s.ahead.Clear()
		if len(bands) == 1 && g.shares() == 1 {
			if next == end {
				s.ahead.Add(filters)
			}
			afterNext := min(next+len(g.pieces), g.N)
			s.ahead.Add(g.in.images(next, afterNext))
			s.ahead.Add(g.out.images(next, afterNext))
		}
		for _, piece := range bands {
			m := g.memoryFor(piece, s, temp, points)
			m.resume = image > first || piece.top > 0
			piece.inMap.load(g.loops, m.in, image, firstIn, g.inBlocks)
			piece.outMap.load(g.loops, m.out, image, firstOut, g.outBlocks)
			piece.compute(m)
		}
		image = next
	}
	g.unpack(filters, firstOut, firstIn, points, temp)
}

// unpack writes a task's sums to filters[F,C,Taps], from those blocks of F and C on.
func (g filterGrad) unpack(filters []float32, firstOut, firstIn int, points, temp []float32) {
	taps := g.Taps()
	for inBlock := range g.inBlocks {
		channel := (firstIn + inBlock) * cellLen
		windows := g.places.First(min(cellLen, g.C-channel) * taps)
		for outBlock := range g.outBlocks {
			f := (firstOut + outBlock) * cellLen
			g.method.unpack(temp, points[g.pointAt(outBlock, 0, inBlock):], g.inBlocks*squareLen)
			g.loops.FromCells(temp, windows, filters[f*g.patchRows+channel*taps:], g.patchRows, min(cellLen, g.F-f))
		}
	}
}

// addFilterGradTiles lists the tiles of one point's gradient. In each, the cells of a block of in
// are a, and those of a block of out are b. The blocks start at a and b, and are blockA and blockB apart.
func (c *blockedConv) addFilterGradTiles(tiles *tileList, point, a, blockA, b, blockB int) {
	for outBlock := range c.outBlocks {
		for inBlock := range c.inBlocks {
			tiles.add(c.pointAt(outBlock, point, inBlock), a+inBlock*blockA, b+outBlock*blockB)
		}
	}
}
