//go:build gpu

package cuda

import (
	"errors"
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

const (
	// packedSide divides every side of the matrices, so that their rows are aligned as tensor cores like.
	packedSide = 8
	// packedRows is kPackedRows in device/im2col.cuh.
	packedRows = 8
)

// On tensor cores, a convolution is packed into matrices for cuBLAS, a piece at a time.
type packingLimits struct {
	maxValues int // in each of a piece's two factors, and in its result
	minUses   int // Each value of the patches must be multiplied this often, to repay the packing.
}

var defaultPacking = packingLimits{maxValues: 1 << 24, minUses: 32}

// convSuitsBLAS reports whether a pass should go to cuBLAS, if there is one.
func (d *device) convSuitsBLAS(o plan.Conv) bool {
	shape := shapeOf(o)
	deepest := shape.depth
	if o.Pass == plan.InputGrad {
		deepest = o.F * o.Taps()
	}
	fits := max(shape.m, packedSide)*roundUp(deepest, packedSide) <= d.packing.maxValues
	return o.Precision != plan.Float32 && d.suitsBLAS(shape, o.Precision) && shape.m >= d.packing.minUses && fits
}

func (b binder) convByBLAS(c convProduct) error {
	cols, depth := 0, packedSide
	for _, job := range c.jobs {
		cols = max(cols, job.cols.count)
		depth = max(depth, roundUp(job.depth.count, packedSide))
	}
	widest := b.packing.maxValues / max(c.rows, depth) / packedSide * packedSide
	cols = roundUp(ceilDiv(cols, ceilDiv(cols, widest)), packedSide) // The cuts are even.
	atOnce := b.packing.maxValues / max(c.rows*depth, depth*cols, c.rows*cols)
	for jobs := range slices.Chunk(cutColumns(c.jobs, cols), atOnce) {
		err := b.packAndMultiply(c, jobs, productShape{count: len(jobs), m: c.rows, n: cols, depth: depth})
		if err != nil {
			return err
		}
	}
	return nil
}

// packAndMultiply does some jobs as one batch of products, whose shape holds any of them.
func (b binder) packAndMultiply(c convProduct, jobs []convJob, s productShape) error {
	tables, err := b.tableArgs(c, jobs)
	if err != nil {
		return err
	}
	// launch covers a matrix of that size for each job, as PackedPart does in device/im2col.cuh.
	launch := func(kernel string, height, width int, to, from any, rest ...any) error {
		threads := min(maxThreads, roundUp(width/2, warp))
		blocks := s.count * ceilDiv(height, packedRows) * ceilDiv(width/2, threads)
		return b.launch(kernel, blocks, threads, slices.Concat([]any{to, from}, tables, []any{height, width}, rest)...)
	}
	plain := b.scratch(leftFactor, wordsOnTensorCores(s.count*s.m*s.depth, c.Precision))
	patches := b.scratch(rightFactor, wordsOnTensorCores(s.count*s.depth*s.n, c.Precision))
	products := b.scratch(partialResult, s.count*s.m*s.n)

	alongDepth := c.Pass == plan.FilterGrad
	taps, windows := s.depth, s.n
	if alongDepth {
		taps, windows = windows, taps
	}
	plainErr := launch("pack_plain", s.m, s.depth, plain, c.plain, c.plainStride, c.Precision.DroppedBits())
	patchesErr := launch("pack_patches", taps, windows, patches, c.images, alongDepth, c.Precision.DroppedBits())
	b.addBLAS(blasProduct{productShape: s, c: products, a: plain, b: patches, transB: alongDepth, precision: c.Precision})
	unpackErr := launch("unpack_products", s.m, s.n, c.out, products, append([]any{c.outStride}, c.epilogueArgs()...)...)
	return errors.Join(plainErr, patchesErr, unpackErr)
}
