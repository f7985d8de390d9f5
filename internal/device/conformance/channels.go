package conformance

import "github.com/trainer/trainer/internal/plan"

func init() { register(manyChannelConvolutions) }

// manyChannelConvolutions has the shapes that a CPU computes in blocks of 16 channels: 3x3 windows
// at stride 1, and windows with a stride. Some have blocks that are not full, and sides that are odd.
func manyChannelConvolutions() []Case {
	shapes := []plan.Conv{
		{F: 16, Geometry: plan.Geometry{N: 2, C: 13, H: 9, W: 7, Window: padded(window(3, 3, 1, 1), 1, 1, 1, 1)}},
		{F: 29, Geometry: plan.Geometry{N: 3, C: 32, H: 4, W: 5, Window: padded(window(3, 3, 1, 1), 0, 1, 2, 0)}},
		{F: 32, Geometry: plan.Geometry{N: 2, C: 15, H: 8, W: 9, Window: padded(window(3, 3, 2, 2), 1, 1, 1, 1)}},
		{F: 14, Geometry: plan.Geometry{N: 2, C: 28, H: 6, W: 8, Window: window(1, 1, 2, 2)}},
	}
	var cases []Case
	for _, shape := range shapes {
		for _, o := range []plan.Conv{{Activation: plan.ReLU}, {Pass: plan.InputGrad}, {Pass: plan.FilterGrad, Groups: 2}} {
			o.Geometry, o.F = shape.Geometry, shape.F
			cases = append(cases, convolution(o))
		}
	}
	return cases
}
