package cpu

import "github.com/trainer/trainer/internal/plan"

// blockedSlide returns the steps of Forward and InputGrad. The threads first pack the filters together,
// and then share out the images. If those are too few, they share out bands, and then blocks of out.
func (p *program) blockedSlide(c *blockedConv) []step {
	threads, bands := len(p.scratch), c.bands(1)
	if !p.splitsEvenly(c.N) {
		bands = c.bands(ceilDiv(4*threads, c.N))
		for c.outBlocks > 1 && !p.splitsEvenly(c.N*bands*c.out.blocks()/c.outBlocks) {
			c.outBlocks = divisorUpTo(c.out.blocks(), c.outBlocks-1)
		}
	}
	shares := c.out.blocks() / c.outBlocks
	parts := bands * shares // of an image
	maxImages := 1
	if parts == 1 {
		maxImages = ceilDiv(c.N, threads)
	}
	pieces := c.cut(maxImages, bands, c.method.slidingPiece)
	p.reserveTemp(c.tempLen(pieces))

	in, out := c.X, c.Y
	if c.Pass == plan.InputGrad {
		in, out = out, in
	}
	pack := step{whole: p.packFilters(c), accesses: []access{reads(c.Filters), writes(packedFiltersMemory)}}
	slide := step{
		images:     c.N,
		cost:       c.imageCost(),
		grain:      len(pieces),
		prefetches: parts == 1,
		accesses:   []access{readsImages(in), writesImages(out), reads(c.Bias), reads(packedFiltersMemory)},
	}
	return []step{pack, p.byImage(slide, parts, func(s *scratch, from, to int) {
		for part := from; part < to; {
			piece := pieces[min(len(pieces), to-part)-1][part/shares%bands]
			c.slide(s, piece, part/parts, part%shares*c.outBlocks, p.packedFilters)
			part += piece.images
		}
	})}
}

// slide computes a piece of out, from that image and that block on.
func (c *blockedConv) slide(s *scratch, piece *piece, image, block int, packedFilters []float32) {
	m := c.memoryFor(piece, s, s.temp, packedFilters[c.pointAt(block, 0, 0):])
	piece.inMap.load(c.loops, m.in, image, 0, c.inBlocks)
	piece.compute(m)
	piece.outMap.store(c.loops, m.out, image, block, c.outBlocks)
	if c.bias == nil && c.activate == nil {
		return
	}
	first, end := block*cellLen, min((block+c.outBlocks)*cellLen, c.F)
	for n := range piece.images {
		c.finishPart(c.output(image+n), first, end, piece.top, piece.bottom)
	}
}

// packFilters returns the kernel that fills the program's packedFilters.
func (p *program) packFilters(c *blockedConv) kernel {
	taps, places := c.Taps(), c.tapPlaces()
	grow(&p.packedFilters, c.pointAt(c.out.blocks(), 0, 0))
	p.reserveTemp(taps * squareLen)
	return p.split(c.out.blocks()*c.inBlocks, 200*taps, func(s *scratch, from, to int) {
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
