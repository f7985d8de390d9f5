package simd

var (
	planesAVX2   = newPlanes(planeMomentsAVX2, planeDotsAVX2, combinePlanesAVX2)
	planesAVX512 = newPlanes(planeMomentsAVX512, planeDotsAVX512, combinePlanesAVX512)
)

// newPlanes wraps the assembly, which checks no bounds.
func newPlanes(
	moments func(results, x *float32, planes, pixels int, count float32),
	dots func(results, grad, x, means *float32, planes, pixels int),
	combine func(out, a, b, formulas *float32, planes, pixels int),
) Planes {
	// first returns the address of the first of n values, once it has found the last.
	first := func(values []float32, n int) *float32 {
		_ = values[n-1]
		return &values[0]
	}
	return Planes{
		PlaneMoments: func(results []PlanePair, x []float32, pixels int) {
			planes := len(results)
			moments(&results[0][0], first(x, planes*pixels), planes, pixels, float32(pixels))
		},
		PlaneDots: func(results []PlanePair, grad, x, means []float32, pixels int) {
			planes := len(results)
			dots(&results[0][0], first(grad, planes*pixels), first(x, planes*pixels), first(means, planes), planes, pixels)
		},
		// The assembly reads the formulas as an array, which starts at Centre.
		CombinePlanes: func(out, a, b []float32, formulas []Combination, pixels int) {
			n := len(formulas) * pixels
			combine(first(out, n), first(a, n), first(b, n), &formulas[0].Centre, len(formulas), pixels)
		},
	}
}
