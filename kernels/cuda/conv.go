//go:build gpu

package cuda

import (
	"errors"
	"slices"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(binder.conv) }

// A convJob is some columns of a product over some of its depth, as ConvJob is in device/conv.cuh.
type convJob struct {
	cols, depth span
	outOffset   int
	paddingBits uint32
}

// A convProduct is one pass of a convolution, as the products that device/conv.cuh describes.
type convProduct struct {
	plan.Conv
	out, plain, images           plan.Buffer
	rows, outStride, plainStride int
	colTable, depthTable         cu.DevicePtr
	jobs                         []convJob // a whole product each
}

// shapeOf returns the size of a pass's products. Those of the input's gradient differ
// if there is a stride, and this is their average.
func shapeOf(o plan.Conv) productShape {
	outputs := o.OutH() * o.OutW()
	switch o.Pass {
	case plan.InputGrad:
		phases := min(o.Stride[0], o.H) * min(o.Stride[1], o.W)
		return productShape{count: phases, m: o.C, n: ceilDiv(o.N*o.H*o.W, phases), depth: ceilDiv(o.F*o.Taps(), phases)}
	case plan.FilterGrad:
		return productShape{count: o.Groups, m: o.F, n: o.C * o.Taps(), depth: ceilDiv(o.N, o.Groups) * outputs}
	}
	return productShape{count: 1, m: o.F, n: o.N * outputs, depth: o.C * o.Taps()}
}

func asProduct(o plan.Conv, tables *convTables) convProduct {
	c := convProduct{Conv: o, rows: shapeOf(o).m, colTable: tables.windows, depthTable: tables.taps}
	outputs := o.OutH() * o.OutW()
	filterSize := o.C * o.Taps()
	switch o.Pass {
	case plan.Forward:
		c.out, c.plain, c.images = o.Y, o.Filters, o.X
		c.outStride, c.plainStride = outputs, filterSize
	case plan.InputGrad:
		c.out, c.plain, c.images = o.X, o.Filters, o.Y
		c.outStride, c.plainStride = o.H*o.W, o.Taps()
	case plan.FilterGrad:
		c.out, c.plain, c.images = o.Filters, o.Y, o.X
		c.outStride, c.plainStride = filterSize, outputs
		c.colTable, c.depthTable = tables.taps, tables.windows
		whole := tables.phases[0]
		for group := range o.Groups {
			from, to := o.Group(group)
			windows := span{first: from * outputs, count: (to - from) * outputs}
			job := convJob{cols: whole.taps, depth: windows, outOffset: group * o.F * filterSize, paddingBits: whole.paddingBits}
			c.jobs = append(c.jobs, job)
		}
		return c
	}
	for _, p := range tables.phases {
		c.jobs = append(c.jobs, convJob{cols: p.windows, depth: p.taps, paddingBits: p.paddingBits})
	}
	return c
}

func (b binder) conv(o plan.Conv) error {
	tables, err := b.tablesFor(o)
	if err != nil {
		return err
	}
	c := asProduct(o, tables)
	if b.blas != nil && b.convSuitsBLAS(o) {
		return b.convByBLAS(c)
	}

	shape := shapeOf(o)
	tile := convKernels.choose(shape)
	splits, splitDepth := convKernels.split(shape, tile)
	if o.Pass != plan.FilterGrad || splits == 1 {
		return b.multiplyPatches(c, tile, c.out)
	}
	c.jobs = cutDepth(c.jobs, splits, splitDepth, shape.m*shape.n)
	parts := b.scratch(partialResult, splits*c.out.Len)
	return errors.Join(
		b.multiplyPatches(c, tile, parts),
		b.finishProduct(plan.MatMul{C: c.out, M: shape.m, N: shape.n}, parts, splits))
}

// multiplyPatches launches the product's kernel. Each value of the images is read for many
// patches, so the factors are rounded beforehand.
func (b binder) multiplyPatches(c convProduct, t tile, out any) error {
	jobs := cutColumns(c.jobs, t.cols)
	tables, tablesErr := b.tableArgs(c, jobs)
	plain, plainErr := b.rounded(leftFactor, c.plain, c.Precision)
	images, imagesErr := b.rounded(rightFactor, c.images, c.Precision)
	if err := errors.Join(tablesErr, plainErr, imagesErr); err != nil {
		return err
	}
	tilesDown := ceilDiv(c.rows, t.rows)
	sizes := []any{divisorOf(tilesDown), c.rows, c.outStride, c.plainStride, c.Pass == plan.FilterGrad}
	args := slices.Concat([]any{out, plain, images}, tables, sizes, c.epilogueArgs())
	return b.launch(convKernels.kernel(t), len(jobs)*tilesDown, productThreads, args...)
}

func (c convProduct) epilogueArgs() []any {
	return []any{c.Bias, numberOf(c.Activation, plan.Epilogues)}
}

// cutColumns cuts jobs into ones of at most that many columns.
func cutColumns(jobs []convJob, width int) []convJob {
	var narrow []convJob
	for _, job := range jobs {
		whole := job.cols
		for done := 0; done < whole.count; done += width {
			job.cols = span{first: whole.first + done, count: min(width, whole.count-done)}
			narrow = append(narrow, job)
		}
	}
	return narrow
}

// cutDepth cuts each job into that many. Their results, of that size each, lie end to end.
func cutDepth(jobs []convJob, splits, splitDepth, size int) []convJob {
	var shallow []convJob
	for _, job := range jobs {
		whole := job.depth
		for split := range splits {
			done := min(split*splitDepth, whole.count)
			job.depth = span{first: whole.first + done, count: min(splitDepth, whole.count-done)}
			job.outOffset = len(shallow) * size
			shallow = append(shallow, job)
		}
	}
	return shallow
}

// tableArgs copies jobs to the GPU, and returns the arguments that CONV_TABLE_PARAMS declares in device/conv.cuh.
func (p *program) tableArgs(c convProduct, jobs []convJob) ([]any, error) {
	var words []int32
	for _, job := range jobs {
		words = append(words,
			int32(job.cols.first), int32(job.cols.count), int32(job.depth.first), int32(job.depth.count),
			int32(job.outOffset), int32(job.paddingBits), 0, 0)
	}
	onGPU, err := copyToDevice(p, "a convolution's tables", words)
	return []any{onGPU, c.colTable, c.depthTable}, err
}
