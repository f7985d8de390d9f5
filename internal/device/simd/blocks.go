package simd

import "slices"

// BlockChannels is the number of channels in a block. In the blocked layout those channels of
// one pixel lie side by side, and are called a cell. A cell is one cache line.
const BlockChannels = 16

// Blocked holds the loops from which convolutions in the blocked layout are made.
type Blocked struct {
	// ToCells sets cells[at[i]+c] = planes[c*stride+i] for each of the first channels, and
	// gives the other channels of those cells zeros.
	ToCells CellMover
	// FromCells sets planes[c*stride+i] = cells[at[i]+c] for each of the first channels.
	FromCells CellMover
	// MultiplyCells computes a CellProduct. If resume is set, it continues the sums that c holds.
	// Meanwhile it prefetches some of what ahead lists.
	MultiplyCells func(p *CellProduct, c, a, b []float32, resume bool, ahead *Lookahead)
	// Winograd applies a transform to one square of cells for each offset in src. It writes the
	// results next values apart.
	Winograd func(t Transform, dst Squares, next int, src Squares, at Offsets)
}

// A CellMover copies between the cells at some offsets and consecutive pixels of planes that are stride apart.
type CellMover func(cells []float32, at Offsets, planes []float32, stride, channels int)

// Offsets is a list of places in a slice. It knows the largest, so that one check covers them all.
type Offsets struct {
	list    []int32
	largest int
}

// NewOffsets takes a list that is not empty, and has no negative value.
func NewOffsets(list []int32) Offsets {
	if slices.Min(list) < 0 {
		panic("simd: a negative offset")
	}
	return Offsets{list: list, largest: int(slices.Max(list))}
}

// Len is the number of offsets.
func (o Offsets) Len() int { return len(o.list) }

// First returns the first n offsets.
func (o Offsets) First(n int) Offsets {
	if n == o.Len() {
		return o
	}
	return NewOffsets(o.list[:n])
}

// These are the heights that the tiles of a CellProduct can have. The tall one is faster.
const (
	TallTile  = 16
	ShortTile = 8
)

// A CellProduct is a list of small matrix products, called tiles. The t'th computes, for each row i,
//
//	cell C[t] + i*16 = sum over run r and k < Depth of a[A[t] + Runs[r] + i*16 + k] x cell B[t] + (r*Depth+k)*16
//
// So a row of a is a cell, and the sum is over its channels. If Transposed is set, i and k change
// places in the index of a. A row is then a channel, the sum is over cells, and the tiles must be tall.
type CellProduct struct {
	A, B, C, Runs Offsets
	Rows, Depth   int
	Transposed    bool
}

// stepsOfA returns the distances in a from one row to the next, and from one k to the next.
func (p *CellProduct) stepsOfA() (row, step int) {
	if p.Transposed {
		return 1, BlockChannels
	}
	return BlockChannels, 1
}

var portableBlocked = &Blocked{
	ToCells:       toCells,
	FromCells:     fromCells,
	MultiplyCells: multiplyCells,
	Winograd:      winograd,
}

func toCells(cells []float32, at Offsets, planes []float32, stride, channels int) {
	for i, offset := range at.list {
		cell := cells[offset:][:BlockChannels]
		for c := range channels {
			cell[c] = planes[c*stride+i]
		}
		clear(cell[channels:])
	}
}

func fromCells(cells []float32, at Offsets, planes []float32, stride, channels int) {
	for i, offset := range at.list {
		for c, v := range cells[offset:][:channels] {
			planes[c*stride+i] = v
		}
	}
}

func multiplyCells(p *CellProduct, c, a, b []float32, resume bool, _ *Lookahead) {
	rowA, stepA := p.stepsOfA()
	for t := range p.C.list {
		tileC, tileA, tileB := c[p.C.list[t]:], a[p.A.list[t]:], b[p.B.list[t]:]
		for i := range p.Rows {
			sums := tileC[i*BlockChannels:][:BlockChannels]
			if !resume {
				clear(sums)
			}
			for r, run := range p.Runs.list {
				row, cells := tileA[int(run)+i*rowA:], tileB[r*p.Depth*BlockChannels:]
				dot8((*[8]float32)(sums), row, stepA, cells, BlockChannels, p.Depth)
				dot8((*[8]float32)(sums[8:]), row, stepA, cells[8:], BlockChannels, p.Depth)
			}
		}
	}
}
