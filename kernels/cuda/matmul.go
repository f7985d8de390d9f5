//go:build gpu

package cuda

import (
	"errors"
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

func init() {
	register(func(b binder, o plan.MatMul) error { return b.matMul(matMul{MatMul: o, batch: 1}) })
	register(func(b binder, o plan.BatchMatMul) error { return b.matMul(fromBatch(o)) })
	register(binder.matMul)
}

// A matMul is all that one launch of device/matmul.cuh can do. That is a batch of products,
// whose buffers hold all its matrices, and the sums of some columns, which are optional.
type matMul struct {
	plan.MatMul
	batch int
	sums  columnSums
}

func fromBatch(o plan.BatchMatMul) matMul {
	whole := o.Product(0)
	whole.C, whole.A, whole.B = o.C, o.A, o.B
	return matMul{MatMul: whole, batch: o.Batch}
}

func (o matMul) shape() productShape {
	return productShape{count: o.batch, m: o.M, n: o.N, depth: o.K}
}

func (b binder) matMul(o matMul) error {
	if b.blas != nil && b.suitsBLAS(o.shape(), o.Precision) {
		return b.matMulByBLAS(o)
	}
	shape := o.shape()
	tile := matMulKernels.choose(shape)
	splits, splitDepth := matMulKernels.split(shape, tile)
	blocks := splits * shape.blocks(tile)
	tilesAcross := ceilDiv(o.N, tile.cols)
	tiles := ceilDiv(o.M, tile.rows) * tilesAcross
	grid := []any{blocks, divisorOf(tiles), divisorOf(tilesAcross), divisorOf(splits), splitDepth}
	multiply := func(result any, epilogue []any) error {
		args := []any{result, o.A, o.B, o.M, o.N, o.K, o.TransA, o.TransB, o.Precision.DroppedBits()}
		args = slices.Concat(args, grid, epilogue, o.sums.args())
		return b.launch(matMulKernels.kernel(tile), blocks+o.sums.blocks(), productThreads, args...)
	}
	if splits == 1 {
		return multiply(o.C, epilogueArgs(o.MatMul))
	}
	parts := b.scratch(partialResult, splits*o.C.Len)
	return errors.Join(
		multiply(parts, epilogueArgs(plan.MatMul{})),
		b.finishProduct(o.MatMul, parts, splits))
}

// finishProduct adds up parts[results, splits, M, N] into o.C, and applies o's epilogue.
func (b binder) finishProduct(o plan.MatMul, parts any, splits int) error {
	args := append([]any{o.C, parts, o.C.Len, divisorOf(o.M * o.N), splits, divisorOf(o.N)}, epilogueArgs(o)...)
	return b.launchEach("finish_product", o.C.Len, args...)
}

func (b binder) matMulByBLAS(o matMul) error {
	left, leftErr := b.factorForBLAS(leftFactor, o.A, o.Precision)
	right, rightErr := b.factorForBLAS(rightFactor, o.B, o.Precision)
	result := b.address(o.C)
	b.addBLAS(blasProduct{
		productShape: o.shape(),
		c:            &result, a: left, b: right,
		transA: o.TransA, transB: o.TransB,
		precision: o.Precision,
	})
	errs := []error{leftErr, rightErr}
	if o.Bias.Len > 0 || o.Activation != "" || o.ActivationGrad != "" {
		errs = append(errs, b.finishProduct(o.MatMul, o.C, 1))
	}
	if o.sums.blocks() > 0 {
		errs = append(errs, b.columnSums(o.sums))
	}
	return errors.Join(errs...)
}

// epilogueArgs returns the arguments that EPILOGUE_PARAMS declares in device/matmul.cuh.
func epilogueArgs(o plan.MatMul) []any {
	return []any{o.Bias, o.Activated, numberOf(o.Activation, plan.Epilogues), numberOf(o.ActivationGrad, plan.ActivationGrads)}
}

// numberOf returns the number that device/activation.cuh gives f, or 0 for none.
func numberOf(f plan.Func, among []plan.Func) int { return slices.Index(among, f) + 1 }
