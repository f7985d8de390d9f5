package conformance

import (
	"fmt"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(convolutions, pools) }

// window returns an undilated window with no padding.
func window(height, width, strideDown, strideAcross int) plan.Window {
	return plan.Window{
		Size:     [2]int{height, width},
		Stride:   [2]int{strideDown, strideAcross},
		Dilation: [2]int{1, 1},
	}
}

func padded(w plan.Window, top, left, bottom, right int) plan.Window {
	w.Pad = [2]int{top, left}
	w.PadEnd = [2]int{bottom, right}
	return w
}

var geometries = []plan.Geometry{
	{N: 1, C: 1, H: 1, W: 1, Window: window(1, 1, 1, 1)},
	{N: 5, C: 1, H: 19, W: 21, Window: padded(window(5, 5, 1, 1), 2, 2, 2, 2)},
	{N: 3, C: 3, H: 9, W: 7, Window: window(2, 2, 2, 2)},
	{N: 3, C: 2, H: 4, W: 8, Window: window(2, 2, 2, 2)},
	{N: 2, C: 3, H: 7, W: 27, Window: window(2, 2, 2, 2)},
	{N: 7, C: 2, H: 11, W: 37, Window: padded(window(3, 2, 2, 1), 1, 0, 2, 1)},
	{N: 2, C: 47, H: 5, W: 8, Window: padded(window(3, 3, 1, 3), 0, 2, 0, 2)},
	{N: 9, C: 5, H: 6, W: 3, Window: window(4, 3, 1, 1)},
}

func convolutions() []Case {
	dilated := geometries[5]
	dilated.Dilation = [2]int{2, 3}
	var cases []Case
	for i, g := range append([]plan.Geometry{dilated}, geometries...) {
		passes := []plan.Conv{
			{Pass: plan.Forward},
			{Pass: plan.Forward, Activation: plan.ReLU},
			{Pass: plan.Forward, Activation: plan.Tanh},
			{Pass: plan.InputGrad},
			{Pass: plan.FilterGrad, Groups: min(g.N, 3)},
		}
		for _, o := range passes {
			o.Geometry = g
			o.F = 1 + 3*i
			cases = append(cases, convolution(o))
		}
	}
	// A CPU has kernels of its own for stride 1 with full vectors, and for stride 2.
	for _, stride := range []int{1, 2} {
		g := plan.Geometry{N: 2, C: 2, H: 7, W: 16, Window: padded(window(3, 3, stride, stride), 1, 1, 1, 1)}
		for _, o := range []plan.Conv{{Pass: plan.Forward}, {Pass: plan.InputGrad}, {Pass: plan.FilterGrad, Groups: 2}} {
			o.Geometry = g
			o.F = 13
			cases = append(cases, convolution(o))
		}
	}
	return cases
}

func convolution(shape plan.Conv) Case {
	build := func(a *Arena) plan.Op {
		o := shape
		operands := o.Operands()
		o.X = a.For(operands[0])
		o.Filters = a.For(operands[1])
		o.Y = a.For(operands[2])
		if o.Activation != "" {
			o.Bias = a.In(o.F)
		}
		return o
	}
	return Case{Name: fmt.Sprint("conv ", shape.Geometry, shape.Pass, shape.Activation), Tolerance: 3e-5, Build: build}
}

func pools() []Case {
	var cases []Case
	subsampled := plan.Geometry{N: 2, C: 3, H: 5, W: 8, Window: window(1, 1, 2, 3)}
	for _, g := range append([]plan.Geometry{subsampled}, geometries...) {
		for _, backward := range []bool{false, true} {
			for _, average := range []bool{false, true} {
				cases = append(cases, pool(g, average, backward))
			}
		}
	}
	keepsNaN := func(a *Arena) plan.Op {
		x := a.Values(
			nan, 1, 1, nan, 1, 1, 1, 1,
			1, 1, 1, 1, nan, 1, 1, nan,
		)
		g := plan.Geometry{N: 1, C: 1, H: 2, W: 8, Window: window(2, 2, 2, 2)}
		return plan.Pool{Geometry: g, X: x, Y: a.Out(4)}
	}
	return append(cases, Case{Name: "pool keeps NaN", Tolerance: 1e-6, Build: keepsNaN})
}

func pool(g plan.Geometry, average, backward bool) Case {
	build := func(a *Arena) plan.Op {
		x := make([]float32, g.N*g.C*g.H*g.W)
		for i := range x {
			x[i] = float32(a.rand.IntN(5) - 6) // with ties, and below the padding
		}
		o := plan.Pool{Geometry: g, Average: average, X: a.Values(x...)}
		if backward {
			o.Grad = a.Out(len(x))
		}
		o.Y = a.For(o.Operands()[1])
		return o
	}
	return Case{Name: fmt.Sprint("pool ", g, average, backward), Tolerance: 1e-6, Build: build}
}
