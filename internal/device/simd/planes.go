package simd

// Planes are the loops from which a batch norm of pictures is made. Each takes one image, whose planes
// lie end to end and have that many pixels. The order of each sum depends only on that number.
type Planes struct {
	// PlaneMoments writes the mean of each plane of x, and the sum of the squared distances from it.
	PlaneMoments func(results []PlanePair, x []float32, pixels int)
	// PlaneDots writes the sums of grad and of grad x (x - mean) for each plane.
	PlaneDots func(results []PlanePair, grad, x, means []float32, pixels int)
	// CombinePlanes is Norms.Combine with a Combination for each plane.
	CombinePlanes func(out, a, b []float32, formulas []Combination, pixels int)
}

// A PlanePair is two sums over one plane.
type PlanePair [2]float32

var portablePlanes = Planes{PlaneMoments: planeMoments, PlaneDots: planeDots, CombinePlanes: combinePlanes}

func planeMoments(results []PlanePair, x []float32, pixels int) {
	for i := range results {
		plane := x[i*pixels:][:pixels]
		mean := sum(plane) / float32(pixels)
		_, squares := sums(plane, plane, mean, mean)
		results[i] = PlanePair{mean, squares}
	}
}

func planeDots(results []PlanePair, grad, x, means []float32, pixels int) {
	for i := range results {
		results[i][0], results[i][1] = sums(grad[i*pixels:][:pixels], x[i*pixels:], 0, means[i])
	}
}

func combinePlanes(out, a, b []float32, formulas []Combination, pixels int) {
	for i, formula := range formulas {
		combine(out[i*pixels:][:pixels], a[i*pixels:], b[i*pixels:], formula)
	}
}
