package simd

// Every arm64 processor has NEON. Only products use it, with fused multiply-adds.
func vectorSets() []*Set {
	neon := *Portable
	neon.Name = "neon"
	neon.Arithmetic = "neon"
	neon.Lanes = neonCols
	neon.TileCols = neonCols
	neon.Multiply = multiplyNEON
	neon.Blocked = nil // These loops have no NEON form, so convolutions stay with im2col, whose products do.
	return []*Set{&neon}
}

const neonCols = 16

// tileNEON adds A[6,depth] x B[depth,16] to sums[6,16]. a points to the start of each row of A.
//
//go:noescape
func tileNEON(sums *[TileRows][neonCols]float32, a *[TileRows]*float32, b *float32, depth, stepA, stepB int)

// multiplyNEON always computes a whole tile, repeating the last row of a short one.
func multiplyNEON(t *Tile) {
	t.check(neonCols)
	var sums [TileRows][neonCols]float32
	var a [TileRows]*float32
	for i := range a {
		a[i] = &t.A[min(i, t.Rows-1)*t.RowA]
		if t.Resume && i < t.Rows {
			copy(sums[i][:t.Cols], t.C[i*t.StrideC:])
		}
	}
	tileNEON(&sums, &a, &t.B[0], t.Depth, t.StepA, t.StepB)
	for i := range t.Rows {
		t.finishRow(i, sums[i][:])
	}
}
