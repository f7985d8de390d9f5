package cpu

import (
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

// winograd is the convMethod for 3x3 windows at stride 1, which simd's winograd.go explains. It cuts
// out into squares. A batch of squares is transformed, and each of their points is then one matrix
// product over the channels.
type winograd struct{ *blockedConv }

const (
	squareSide   = simd.WinogradOutputs
	squarePixels = squareSide * squareSide
)

// suitsWinograd reports whether the method applies, and the planes are large enough to gain from it.
func suitsWinograd(g plan.Geometry) bool {
	ones := [2]int{1, 1}
	if g.Size != [2]int{3, 3} || g.Stride != ones || g.Dilation != ones {
		return false
	}
	return min(g.H, g.W, g.OutH(), g.OutW()) >= 3
}

func (winograd) name() string { return "winograd" }
func (winograd) points() int  { return simd.WinogradSide * simd.WinogradSide }
func (winograd) rowUnit() int { return squareSide }

// pointSquares is memory in which the points of a square are step apart.
func pointSquares(values []float32, step int) simd.Squares {
	return simd.Squares{Values: values, Row: simd.WinogradSide * step, Col: step}
}

func tapSquares(taps []float32) simd.Squares {
	return simd.Squares{Values: taps, Row: 3 * squareLen, Col: squareLen}
}

// outSquares is the cells of out, where those of each square lie together.
func outSquares(cells []float32) simd.Squares {
	return simd.Squares{Values: cells, Row: squareSide * cellLen, Col: cellLen}
}

// cellsOfSquare has the offsets of the cells in a point of 16 x 16 filters.
var cellsOfSquare = every(cellLen, cellLen)

func (w winograd) pack(points []float32, step int, taps []float32) {
	if w.Pass == plan.InputGrad { // Its window is the mirror image.
		for tap := range w.Taps() / 2 {
			a, b := (*[squareLen]float32)(taps[tap*squareLen:]), (*[squareLen]float32)(taps[(w.Taps()-1-tap)*squareLen:])
			*a, *b = *b, *a
		}
	}
	w.loops.Winograd(simd.FilterTransform, pointSquares(points, step), cellLen, tapSquares(taps), cellsOfSquare)
}

func (w winograd) unpack(taps, points []float32, step int) {
	w.loops.Winograd(simd.FilterGradTransform, tapSquares(taps), cellLen, pointSquares(points, step), cellsOfSquare)
}

// A squareBatch is consecutive squares of a piece, which are transformed and multiplied together.
type squareBatch struct {
	first   int
	corners simd.Offsets // of their inputs, in a block of in
	*batchProduct
}

// A batchProduct multiplies batches of one size. Their transformed squares are [points,blocks,rows] cells.
type batchProduct struct {
	*simd.CellProduct
	blockLen, pointLen int
	outCells           simd.Offsets // where the transform on the side of out reads each square
}

// newBatchProduct has room for that many rows. One more cell keeps the points in different sets of the cache.
func (w winograd) newBatchProduct(rows int) *batchProduct {
	blockLen := rows * cellLen
	return &batchProduct{blockLen: blockLen, pointLen: max(w.inBlocks, w.outBlocks)*blockLen + cellLen}
}

// layOut returns a piece with its maps, its batches, and the distance between two rows of in.
func (w winograd) layOut(s span, productFor func(squares int) *batchProduct) (p *piece, batches []squareBatch, pitch int) {
	down, across := ceilDiv(s.bottom-s.top, squareSide), ceilDiv(w.out.size[1], squareSide)
	pad := w.Pad
	if w.Pass == plan.InputGrad {
		pad = [2]int{2 - pad[0], 2 - pad[1]}
	}
	in := frame{
		images: s.images,
		corner: [2]int{s.top - pad[0], -pad[1]},
		size:   [2]int{down*squareSide + 2, across*squareSide + 2},
		stride: [2]int{1, 1},
	}
	squares := s.images * down * across
	p = &piece{span: s, inMap: in.cellMap(w.in, 0)}
	p.outMap = newCellMap(w.out, s, squares*squarePixels*cellLen, func(image, y, x int) int {
		y -= s.top
		square := (image*down+y/squareSide)*across + x/squareSide
		return (square*squarePixels + y%squareSide*squareSide + x%squareSide) * cellLen
	})

	products := map[int]*batchProduct{}
	size := w.pixelsAtOnce() / squarePixels
	for first := 0; first < squares; first += size {
		corners := make([]int32, min(size, squares-first))
		for i := range corners {
			row, col := (first+i)/across, (first+i)%across
			corners[i] = int32(in.at(row/down, row%down*squareSide, col*squareSide))
		}
		if products[len(corners)] == nil {
			products[len(corners)] = productFor(len(corners))
		}
		batches = append(batches, squareBatch{first, simd.NewOffsets(corners), products[len(corners)]})
	}
	return p, batches, in.at(0, 1, 0)
}

// transformInputs writes a batch's transformed squares of in.
func (w winograd) transformInputs(to []float32, b *squareBatch, cells []float32, blockLen, pitch int) {
	for block := range w.inBlocks {
		from := simd.Squares{Values: cells[block*blockLen:], Row: pitch, Col: cellLen}
		w.loops.Winograd(simd.InputTransform, pointSquares(to[block*b.blockLen:], b.pointLen), cellLen, from, b.corners)
	}
}

func (w winograd) slidingPiece(s span) *piece {
	p, batches, pitch := w.layOut(s, w.slidingProduct)
	p.workLen = (w.points() + 1) * batches[0].pointLen
	p.compute = func(m pieceMemory) {
		for i := range batches {
			b := &batches[i]
			// The results of a point take the place of the inputs of the one before it.
			results, inputs := m.work, m.work[b.pointLen:]
			w.transformInputs(inputs, b, m.in, p.inMap.blockLen, pitch)
			w.loops.MultiplyCells(b.CellProduct, results, inputs, m.points, false, m.ahead)
			for block := range w.outBlocks {
				to := outSquares(m.out[block*p.outMap.blockLen+b.first*squarePixels*cellLen:])
				from := pointSquares(results[block*b.blockLen:], b.pointLen)
				w.loops.Winograd(simd.OutputTransform, to, squarePixels*cellLen, from, b.outCells)
			}
		}
	}
	return p
}

func (w winograd) slidingProduct(squares int) *batchProduct {
	rows := cellTileHeight(func(height int) int { return roundUp(squares, height) })
	b := w.newBatchProduct(roundUp(squares, rows))
	var tiles tileList
	for point := range w.points() {
		for block := range w.outBlocks {
			for row := 0; row < squares; row += rows {
				at := point*b.pointLen + row*cellLen
				tiles.add(at+block*b.blockLen, at, w.pointAt(block, point, 0))
			}
		}
	}
	b.CellProduct = tiles.in(simd.CellProduct{Rows: rows, Runs: every(b.blockLen, w.inBlocks), Depth: cellLen})
	b.outCells = every(cellLen, squares)
	return b
}

func (w winograd) filterGradPiece(s span) *piece {
	p, batches, pitch := w.layOut(s, w.filterGradProduct)
	p.workLen = 2 * w.points() * batches[0].pointLen
	p.compute = func(m pieceMemory) {
		for i := range batches {
			b := &batches[i]
			inputs, grads := m.work, m.work[w.points()*b.pointLen:]
			w.transformInputs(inputs, b, m.in, p.inMap.blockLen, pitch)
			for block := range w.outBlocks {
				from := outSquares(m.out[block*p.outMap.blockLen+b.first*squarePixels*cellLen:])
				to := pointSquares(grads[block*b.blockLen:], b.pointLen)
				w.loops.Winograd(simd.OutputGradTransform, to, cellLen, from, b.outCells)
			}
			w.loops.MultiplyCells(b.CellProduct, m.points, inputs, grads, m.resume || i > 0, m.ahead)
		}
	}
	return p
}

func (w winograd) filterGradProduct(squares int) *batchProduct {
	b := w.newBatchProduct(squares)
	var tiles tileList
	for point := range w.points() {
		w.addFilterGradTiles(&tiles, point, point*b.pointLen, b.blockLen, point*b.pointLen, b.blockLen)
	}
	b.CellProduct = tiles.in(simd.CellProduct{Transposed: true, Rows: cellLen, Runs: every(0, 1), Depth: squares})
	b.outCells = every(squarePixels*cellLen, squares)
	return b
}
