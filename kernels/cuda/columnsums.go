//go:build gpu

package cuda

import (
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(binder.columnSums) }

// A columnSums is a plan.Reduce that adds up the rows of a matrix, as the gradient of a bias does.
type columnSums struct{ plan.Reduce }

// asColumnSums reports whether an op is one, and small enough that its launch would take longer than its work.
func asColumnSums(op plan.Op) (columnSums, bool) {
	const maxRows, maxCols = 512, 2048
	o, isReduce := op.(plan.Reduce)
	small := o.N <= maxRows && o.Inner <= maxCols
	return columnSums{o}, isReduce && o.Func == plan.Add && o.Outer == 1 && o.Inner > 1 && small
}

// withColumnSums saves a launch for each bias. It puts column sums into the launch of the
// product before them, or else the one after, if neither op needs the other's result.
//
// A worker may cut a stage between any two ops. So sums that find no product still use the
// same code, and have the same bits.
func withColumnSums(ops []plan.Op) []plan.Op {
	var merged []plan.Op
	for _, op := range ops {
		if sums, ok := asColumnSums(op); ok {
			op = sums
		}
		last := len(merged) - 1
		if last >= 0 {
			both, ok := inOneLaunch(merged[last], op)
			if !ok {
				both, ok = inOneLaunch(op, merged[last])
			}
			if ok {
				merged[last] = both
				continue
			}
		}
		merged = append(merged, op)
	}
	return merged
}

// inOneLaunch merges two ops, if they are a product and column sums that can run at once.
func inOneLaunch(first, second plan.Op) (matMul, bool) {
	product, isProduct := first.(plan.MatMul)
	sums, isSums := second.(columnSums)
	if !isProduct || !isSums || disturbs(product, sums) || disturbs(sums, product) {
		return matMul{}, false
	}
	return matMul{MatMul: product, batch: 1, sums: sums}, true
}

// disturbs reports whether one op writes any memory that the other touches.
func disturbs(writer, other plan.Op) bool {
	for _, w := range writer.Operands() {
		overlaps := func(o plan.Operand) bool { return max(o.Offset, w.Offset) < min(o.Offset+o.Len, w.Offset+w.Len) }
		if w.Written && slices.ContainsFunc(other.Operands(), overlaps) {
			return true
		}
	}
	return false
}

func (o columnSums) blocks() int { return ceilDiv(o.Inner, warp) }

// args returns the arguments that COLUMN_SUMS_PARAMS declares in device/columnsums.cuh.
func (o columnSums) args() []any { return []any{o.Out, o.X, o.N, o.Inner, o.Scale} }

func (b binder) columnSums(o columnSums) error {
	return b.launch("column_sums", o.blocks(), productThreads, o.args()...)
}
