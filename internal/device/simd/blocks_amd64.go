package simd

// These are the forms of the assembly functions. The generator, in the folder gen, describes each.
type (
	cellMoveKernel func(cells *float32, at *int32, planes *float32, stride, channels, pixels int)

	cellProductKernel func(c, a, b *float32, atC, atA, atB, runs *int32,
		tiles, runCount, depth int, resume bool, ahead *uintptr, stretches int) (left int)

	transformKernel func(dst, src *float32, at *int32, count, next, dstRow, dstCol, srcRow, srcCol int)
)

var blockedAVX2 = &Blocked{
	ToCells:       cellMover(toCellsAVX2, 8, toCells),
	FromCells:     cellMover(fromCellsAVX2, 8, fromCells),
	MultiplyCells: cellKernels{cellsTallAVX2, cellsShortAVX2, cellsTransposedAVX2}.multiply,
	Winograd: transformKernels{
		InputTransform:      inputTransformAVX2,
		FilterTransform:     filterTransformAVX2,
		OutputTransform:     outputTransformAVX2,
		OutputGradTransform: outputGradTransformAVX2,
		FilterGradTransform: filterGradTransformAVX2,
	}.apply,
}

var blockedAVX512 = &Blocked{
	ToCells:       cellMover(toCellsAVX512, 16, blockedAVX2.ToCells),
	FromCells:     cellMover(fromCellsAVX512, 16, blockedAVX2.FromCells),
	MultiplyCells: cellKernels{cellsTallAVX512, cellsShortAVX512, cellsTransposedAVX512}.multiply,
	Winograd: transformKernels{
		InputTransform:      inputTransformAVX512,
		FilterTransform:     filterTransformAVX512,
		OutputTransform:     outputTransformAVX512,
		OutputGradTransform: outputGradTransformAVX512,
		FilterGradTransform: filterGradTransformAVX512,
	}.apply,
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

type cellKernels struct{ tall, short, transposed cellProductKernel }

func (k cellKernels) multiply(p *CellProduct, c, a, b []float32, resume bool, ahead *Lookahead) {
	kernel, rows := k.tall, TallTile
	if p.Transposed {
		kernel = k.transposed
	} else if p.Rows == ShortTile {
		kernel, rows = k.short, ShortTile
	}
	rowA, stepA := p.stepsOfA()
	tiles := p.C.Len()
	_ = c[p.C.largest+rows*BlockChannels-1]
	_ = a[p.A.largest+p.Runs.largest+(rows-1)*rowA+(p.Depth-1)*stepA]
	_ = b[p.B.largest+p.Runs.Len()*p.Depth*BlockChannels-1]
	ahead.left = kernel(&c[0], &a[0], &b[0], &p.C.list[0], &p.A.list[:tiles][0], &p.B.list[:tiles][0], &p.Runs.list[0],
		tiles, p.Runs.Len(), p.Depth, resume, ahead.next(), ahead.left)
}

// transformKernels is indexed by Transform.
type transformKernels []transformKernel

func (k transformKernels) apply(t Transform, dst Squares, next int, src Squares, at Offsets) {
	m := transformMatrices[t]
	_ = dst.Values[(at.Len()-1)*next+(len(m)-1)*(dst.Row+dst.Col)+BlockChannels-1]
	_ = src.Values[at.largest+(len(m[0])-1)*(src.Row+src.Col)+BlockChannels-1]
	k[t](&dst.Values[0], &src.Values[0], &at.list[0], at.Len(), next, dst.Row, dst.Col, src.Row, src.Col)
}
