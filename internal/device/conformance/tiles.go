package conformance

import "github.com/trainer/trainer/internal/plan"

// These cases are for the paths that a GPU chooses by shape and by alignment.

func init() {
	register(tiledProducts, productsWithSums, tiledConvolutions, unusualPools, tiledAttentions)
}

func aligned(c Case) Case {
	c.Name += " aligned"
	c.Aligned = true
	return c
}

// tiledProducts reach each tile, with whole slices of the depth and a last one that is not.
func tiledProducts() []Case {
	shapes := []plan.MatMul{
		{M: 124, N: 60, K: 36},
		{M: 68, N: 60, K: 76},
		{M: 20, N: 12, K: 132},
		{M: 8, N: 4, K: 2100}, // so deep that several blocks share it
	}
	var cases []Case
	for _, shape := range shapes {
		forward, backward := shape, shape
		forward.Activation = plan.ReLU
		backward.TransA, backward.TransB = true, true
		backward.ActivationGrad = plan.ReLUGrad
		cases = append(cases,
			aligned(product{MatMul: forward, bias: true}.asCase()),
			aligned(product{MatMul: backward}.asCase()))
	}
	return append(cases,
		batchedProduct(plan.BatchMatMul{Batch: 2, M: 3, N: 5, K: 2051}),
		aligned(batchedProduct(plan.BatchMatMul{Batch: 3, M: 8, N: 20, K: 12, TransB: true})))
}

// productsWithSums are the gradients of a dense layer's weights and bias, which may share a launch.
func productsWithSums() []Case {
	const examples, inputs, outputs = 70, 9, 37
	gradients := func(a *Arena) (plan.MatMul, plan.Reduce) {
		weights := product{MatMul: plan.MatMul{M: inputs, N: outputs, K: examples, TransA: true}}.build(a).(plan.MatMul)
		bias := plan.Reduce{Out: a.Out(outputs), X: weights.B, Outer: 1, N: examples, Inner: outputs, Func: plan.Add, Scale: 0.5}
		return weights, bias
	}
	sumsAfter := func(a *Arena) []plan.Op {
		weights, bias := gradients(a)
		return []plan.Op{weights, bias}
	}
	sumsBefore := func(a *Arena) []plan.Op {
		weights, bias := gradients(a)
		weights.Precision = plan.BF16 // The sums must still be of the values as they are.
		return []plan.Op{bias, weights}
	}
	sumsOfResult := func(a *Arena) []plan.Op {
		weights, bias := gradients(a)
		bias.X, bias.N = weights.C, inputs
		return []plan.Op{weights, bias}
	}
	tolerance := productTolerance(examples)
	return []Case{
		{Name: "matmul and then column sums", Tolerance: tolerance, BuildOps: sumsAfter},
		{Name: "matmul in bf16 after column sums", Tolerance: tolerance, BuildOps: sumsBefore},
		{Name: "matmul and the column sums of its result", Tolerance: tolerance, BuildOps: sumsOfResult},
	}
}

func tiledConvolutions() []Case {
	same := padded(window(3, 3, 1, 1), 1, 1, 1, 1)
	shapes := []plan.Conv{
		{F: 60, Geometry: plan.Geometry{N: 2, C: 7, H: 6, W: 7, Window: same}},
		{F: 13, Geometry: plan.Geometry{N: 2, C: 5, H: 15, W: 17, Window: same}},
		{F: 30, Geometry: plan.Geometry{N: 1, C: 17, H: 7, W: 9, Window: same}},
		// The filters' gradient is so deep that several blocks share it, and its groups differ in size.
		{F: 2, Geometry: plan.Geometry{N: 3, C: 1, H: 33, W: 35, Window: window(2, 2, 1, 1)}},
		// No window covers most of the pixels.
		{F: 3, Geometry: plan.Geometry{N: 2, C: 2, H: 8, W: 7, Window: window(1, 2, 3, 4)}},
		// The window is far wider than a tile, as it is over a text's embeddings.
		{F: 2, Geometry: plan.Geometry{N: 2, C: 1, H: 3, W: 150, Window: padded(window(3, 150, 1, 1), 2, 0, 2, 0)}},
	}
	var cases []Case
	for _, shape := range shapes {
		forward, inputGrad, filterGrad := shape, shape, shape
		forward.Activation = plan.ReLU
		inputGrad.Pass = plan.InputGrad
		filterGrad.Pass, filterGrad.Groups = plan.FilterGrad, min(shape.N, 2)
		cases = append(cases, convolution(forward), convolution(inputGrad), convolution(filterGrad))
	}
	return cases
}

// unusualPools have gaps between their windows, or windows that are too large for one thread.
func unusualPools() []Case {
	var cases []Case
	for _, w := range []plan.Window{padded(window(2, 1, 3, 2), 1, 0, 0, 0), window(5, 4, 5, 5)} {
		g := plan.Geometry{N: 2, C: 2, H: 12, W: 10, Window: w}
		cases = append(cases, pool(g, false, true), pool(g, true, true))
	}
	return cases
}

// tiledAttentions have heads of one whole chunk, and of more than one.
func tiledAttentions() []Case {
	return []Case{
		aligned(attention(plan.Attention{Batch: 1, Length: 40, Heads: 2, Size: 32, Causal: true}, 1)),
		aligned(attention(plan.Attention{Batch: 1, Length: 33, Heads: 1, Size: 44}, 1)),
	}
}
