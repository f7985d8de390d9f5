package simd

import "slices"

// These are the forms of the assembly functions. The generator, in the folder gen, describes each.
type (
	cellMoveKernel func(cells *float32, at *int32, planes *float32, stride, channels, pixels int)

	cellProductKernel func(c, a, b *float32, atC, atA, atB, runs *int32,
		tiles, runCount, depth, blockB, blockC int, resume bool)

	transformKernel func(dst, src *float32, at *int32, count, next, dstRow, dstCol, srcRow, srcCol int)
)

// A tileKernels computes tiles of one shape, with a as it is or transposed.
type tileKernels struct {
	TileShape
	plain, transposed cellProductKernel
}

var blockedAVX2 = newBlocked(
	cellMover(toCellsAVX2, 8, toCells),
	cellMover(fromCellsAVX2, 8, fromCells),
	[]tileKernels{
		{TileShape{16, 1}, cells16x1AVX2, cells16x1TransposedAVX2},
		{TileShape{8, 1}, cells8x1AVX2, cells8x1TransposedAVX2},
	},
	[]transformKernel{
		inputTransformAVX2, filterTransformAVX2, outputTransformAVX2, outputGradTransformAVX2, filterGradTransformAVX2,
	},
)

var blockedAVX512 = newBlocked(
	cellMover(toCellsAVX512, 16, blockedAVX2.ToCells),
	cellMover(fromCellsAVX512, 16, blockedAVX2.FromCells),
	[]tileKernels{
		{TileShape{8, 2}, cells8x2AVX512, cells8x2TransposedAVX512},
		{TileShape{16, 1}, cells16x1AVX512, cells16x1TransposedAVX512},
		{TileShape{8, 1}, cells8x1AVX512, cells8x1TransposedAVX512},
	},
	[]transformKernel{
		inputTransformAVX512, filterTransformAVX512, outputTransformAVX512, outputGradTransformAVX512, filterGradTransformAVX512,
	},
)

func newBlocked(to, from CellMover, tiles []tileKernels, transforms []transformKernel) *Blocked {
	blocked := &Blocked{ToCells: to, FromCells: from}
	for _, kernels := range tiles {
		blocked.TileShapes = append(blocked.TileShapes, kernels.TileShape)
	}
	blocked.MultiplyCells = func(p *CellProduct, c, a, b []float32, resume bool) {
		i := slices.Index(blocked.TileShapes, p.TileShape)
		tiles[i].multiply(p, c, a, b, resume)
	}
	blocked.Winograd = func(t Transform, dst Squares, next int, src Squares, at Offsets) {
		m := transformMatrices[t]
		dst.cell((at.Len()-1)*next, len(m)-1, len(m)-1)
		src.cell(at.largest, len(m[0])-1, len(m[0])-1)
		transforms[t](&dst.Values[0], &src.Values[0], &at.list[0], at.Len(), next, dst.Row, dst.Col, src.Row, src.Col)
	}
	return blocked
}

// Assembly checks no bounds. So each function here first indexes the last value that it will reach.

// cellMover wraps a kernel that transposes squares of lanes x lanes values. It leaves a list
// that is shorter than that to another.
func cellMover(kernel cellMoveKernel, lanes int, short CellMover) CellMover {
	return func(cells []float32, at Offsets, planes []float32, stride, channels int) {
		if at.Len() < lanes {
			short(cells, at, planes, stride, channels)
			return
		}
		_ = cells[at.largest+BlockChannels-1]
		_ = planes[(channels-1)*stride+at.Len()-1]
		for c := 0; c < BlockChannels; c += lanes {
			kernel(&cells[c], &at.list[0], &planes[min(c, channels-1)*stride], stride, channels-c, at.Len())
		}
	}
}

func (k *tileKernels) multiply(p *CellProduct, c, a, b []float32, resume bool) {
	rowA, stepA := p.stepsOfA()
	tiles := p.C.Len()
	_ = c[p.C.largest+(p.Blocks-1)*p.BlockC+p.Rows*BlockChannels-1]
	_ = a[p.A.largest+p.Runs.largest+(p.Rows-1)*rowA+(p.Depth-1)*stepA]
	_ = b[p.B.largest+(p.Blocks-1)*p.BlockB+p.Runs.Len()*p.Depth*BlockChannels-1]
	kernel := k.plain
	if p.Transposed {
		kernel = k.transposed
	}
	kernel(&c[0], &a[0], &b[0], &p.C.list[0], &p.A.list[:tiles][0], &p.B.list[:tiles][0], &p.Runs.list[0],
		tiles, p.Runs.Len(), p.Depth, p.BlockB, p.BlockC, resume)
}
