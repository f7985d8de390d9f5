package simd

// These are the forms of the assembly functions. The generator, in the folder gen, describes each.
type (
	tileKernel func(c, a, b, bias *float32, depth, cols, strideC, rowA, stepA, stepB int, resume, relu bool)

	indirectKernel func(c, a, b *float32, starts *int32, runs, depth, strideC, rowA int, adds bool)

	sparseKernel func(c, values *float32, indexes *uint8, ends *int32, b, bias *float32,
		rows, cols, strideC int, resume, relu bool, ahead *float32, aheadStride, aheadRows int)

	compressKernel func(values *float32, indexes *uint8, ends *int32, x *float32,
		strideX, rows, cols int, table *uint64)
)

// Tiles are indexed by the vectors across and the rows, each less one, and sparse
// kernels by the vectors across.
var (
	tilesAVX2 = [...][TileRows]tileKernel{
		{tile1x1AVX2, tile2x1AVX2, tile3x1AVX2, tile4x1AVX2, tile5x1AVX2, tile6x1AVX2},
		{tile1x2AVX2, tile2x2AVX2, tile3x2AVX2, tile4x2AVX2, tile5x2AVX2, tile6x2AVX2},
	}
	tilesAVX512 = [...][TileRows]tileKernel{
		{tile1x1AVX512, tile2x1AVX512, tile3x1AVX512, tile4x1AVX512, tile5x1AVX512, tile6x1AVX512},
		{tile1x2AVX512, tile2x2AVX512, tile3x2AVX512, tile4x2AVX512, tile5x2AVX512, tile6x2AVX512},
		{tile1x3AVX512, tile2x3AVX512, tile3x3AVX512, tile4x3AVX512, tile5x3AVX512, tile6x3AVX512},
		{tile1x4AVX512, tile2x4AVX512, tile3x4AVX512, tile4x4AVX512, tile5x4AVX512, tile6x4AVX512},
	}
	indirectAVX2 = [TileRows]indirectKernel{
		indirect1AVX2, indirect2AVX2, indirect3AVX2, indirect4AVX2, indirect5AVX2, indirect6AVX2,
	}
	indirectAVX512 = [TileRows]indirectKernel{
		indirect1AVX512, indirect2AVX512, indirect3AVX512, indirect4AVX512, indirect5AVX512, indirect6AVX512,
	}
	sparseAVX2 = [...]sparseKernel{
		4: sparse4AVX2, sparse5AVX2, sparse6AVX2, sparse7AVX2, sparse8AVX2, sparse9AVX2,
		sparse10AVX2, sparse11AVX2, sparse12AVX2, sparse13AVX2, sparse14AVX2,
	}
	sparseAVX512 = [...]sparseKernel{
		2: sparse2AVX512, sparse3AVX512, sparse4AVX512, sparse5AVX512, sparse6AVX512, sparse7AVX512, sparse8AVX512,
	}
)

func multiplyAVX2(t *Tile)   { t.multiply(tilesAVX2[(t.Cols-1)/8][t.Rows-1], 8) }
func multiplyAVX512(t *Tile) { t.multiply(tilesAVX512[(t.Cols-1)/16][t.Rows-1], 16) }

func (t *Tile) multiply(kernel tileKernel, lanes int) {
	t.check(lanes)
	kernel(&t.C[0], &t.A[0], &t.B[0], t.bias(),
		t.Depth, t.Cols, t.StrideC, t.RowA, t.StepA, t.StepB, t.Resume, t.ReLU)
}

func (t *IndirectTile) multiply(kernel indirectKernel, cols int) {
	depth := len(t.Starts)
	_ = t.C[(t.Rows-1)*t.StrideC+cols-1]
	_ = t.A[t.Rows*depth-1]
	_ = t.B[t.LargestStart+cols-1]
	runs := max(1, t.Runs)
	kernel(&t.C[0], &t.A[0], &t.B[0], &t.Starts[0], runs, depth/runs, t.StrideC, depth, t.Runs > 0)
}

func (c *Block) bias() *float32 {
	if c.Bias == nil {
		return nil
	}
	return &c.Bias[:c.Cols][0]
}

func multiplySparseAVX2(c *Block, a *SparseRows, b []float32, ahead Ahead) {
	c.multiplySparse(sparseAVX2[(c.Cols+7)/8], 8, a, b, ahead)
}

func multiplySparseAVX512(c *Block, a *SparseRows, b []float32, ahead Ahead) {
	c.multiplySparse(sparseAVX512[(c.Cols+15)/16], 16, a, b, ahead)
}

func (c *Block) multiplySparse(kernel sparseKernel, lanes int, a *SparseRows, b []float32, ahead Ahead) {
	_ = c.C[(c.Rows-1)*c.StrideC+c.Cols-1]
	_ = a.Ends[c.Rows-1]
	_ = b[a.Depth*((c.Cols-1)|(lanes-1)+1)-1]
	kernel(&c.C[0], &a.Values[0], &a.Indexes[0], &a.Ends[0], &b[0], c.bias(),
		c.Rows, c.Cols, c.StrideC, c.Resume, c.ReLU, ahead.First, ahead.Stride, ahead.Rows)
}

// setBits holds, a byte each, the positions of the bits that are set in its index.
var setBits = func() (table [256]uint64) {
	for flags := range table {
		for bit := 7; bit >= 0; bit-- {
			if flags>>bit&1 != 0 {
				table[flags] = table[flags]<<8 | uint64(bit)
			}
		}
	}
	return table
}()

// fill makes s the compressed form of x[rows,cols].
func (s *SparseRows) fill(kernel compressKernel, x []float32, stride, rows, cols int) {
	_ = s.Values[rows*cols+CompressSlack-1]
	_ = s.Indexes[rows*cols+CompressSlack-1]
	_ = x[(rows-1)*stride+cols-1]
	s.Ends = s.Ends[:rows]
	s.Depth = cols
	kernel(&s.Values[0], &s.Indexes[0], &s.Ends[0], &x[0], stride, rows, cols, &setBits[0])
}
