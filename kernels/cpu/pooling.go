package cpu

import "github.com/trainer/trainer/internal/plan"

func init() { register((*program).pooling) }

// window2x2 is the commonest window, whose maximum has vector loops.
var window2x2 = plan.Window{Size: [2]int{2, 2}, Stride: [2]int{2, 2}, Dilation: [2]int{1, 1}}

// pooling shares the planes of X[N,C,H,W] and Y[N,C,OutH,OutW] among the threads.
func (p *program) pooling(o plan.Pool) kernel {
	x, y, grad := o.X.In(p.arena), o.Y.In(p.arena), o.Grad.In(p.arena)
	if o.Window == window2x2 && !o.Average && o.W >= 8 && p.set.MaxPool2x2 != nil {
		return p.maxPool2x2(o, x, y, grad)
	}
	if o.Average && o.Taps() == 1 && o.Pad == [2]int{} && o.PadEnd == [2]int{} {
		return p.subsample(o, x, y, grad)
	}
	windows := windowsOf(o.Geometry)
	size := o.H * o.W
	share := 1 / float32(o.Taps())
	return p.splitFinely(o.N*o.C, 4*len(windows)*o.Taps(), func(_ *scratch, from, to int) {
		for plane := from; plane < to; plane++ {
			in := x[plane*size:][:size]
			out := y[plane*len(windows):][:len(windows)]
			switch {
			case grad == nil && o.Average:
				averagePool(out, in, windows, share)
			case grad == nil:
				maxPool(out, in, windows)
			case o.Average:
				averagePoolGrad(grad[plane*size:][:size], out, windows, share)
			default:
				maxPoolGrad(grad[plane*size:][:size], out, in, windows)
			}
		}
	})
}

func (p *program) maxPool2x2(o plan.Pool, x, y, grad []float32) kernel {
	inSize, outSize := o.H*o.W, o.OutH()*o.OutW()
	return p.splitFinely(o.N*o.C, inSize, func(_ *scratch, from, to int) {
		for plane := from; plane < to; plane++ {
			var planeGrad []float32
			if grad != nil {
				planeGrad = grad[plane*inSize:][:inSize]
				if inSize != 4*outSize {
					clear(planeGrad) // no window covers an odd last row or column
				}
			}
			p.set.MaxPool2x2(y[plane*outSize:], x[plane*inSize:], planeGrad, o.H, o.W)
		}
	})
}

// subsample is the average of windows of one pixel, by which a residual network shrinks a shortcut.
// Like any sum that starts at zero, it turns -0 into 0.
func (p *program) subsample(o plan.Pool, x, y, grad []float32) kernel {
	size, outH, outW := o.H*o.W, o.OutH(), o.OutW()
	pitch, stride := o.Stride[0]*o.W, o.Stride[1]
	return p.splitFinely(o.N*o.C, 2*outH*outW, func(_ *scratch, from, to int) {
		for plane := from; plane < to; plane++ {
			if grad != nil {
				clear(grad[plane*size:][:size])
			}
			for i := range outH {
				row, at := y[(plane*outH+i)*outW:][:outW], plane*size+i*pitch
				if grad != nil {
					addToEvery(grad[at:], row, stride)
					continue
				}
				for j := range row {
					row[j] = 0 + x[at+j*stride]
				}
			}
		}
	})
}

// windowsOf lists, for each index in an output plane, the indexes in the input plane that its window covers.
func windowsOf(g plan.Geometry) [][]int32 {
	windows := make([][]int32, g.OutH()*g.OutW())
	all := make([]int32, 0, len(windows)*min(g.Size[0], g.H)*min(g.Size[1], g.W))
	for out := range windows {
		top, left := g.At(0, out/g.OutW(), 0), g.At(1, out%g.OutW(), 0)
		first := len(all)
		for y := max(top, 0); y < min(top+g.Size[0], g.H); y++ {
			for x := max(left, 0); x < min(left+g.Size[1], g.W); x++ {
				all = append(all, int32(y*g.W+x))
			}
		}
		windows[out] = all[first:]
	}
	return windows
}

func maxPool(out, in []float32, windows [][]int32) {
	for i, window := range windows {
		top := in[window[0]]
		for _, at := range window[1:] {
			top = max(top, in[at])
		}
		out[i] = top
	}
}

func maxPoolGrad(grad, upstream, in []float32, windows [][]int32) {
	clear(grad)
	for i, window := range windows {
		grad[firstMax(in, window)] += upstream[i]
	}
}

// firstMax returns the index of a window's first maximum. Go compiles its choice to a
// conditional move. If it were inlined, the result would index memory, and Go would then
// use a branch, which the processor cannot predict here.
//
//go:noinline
func firstMax(in []float32, window []int32) int32 {
	best, top := window[0], in[window[0]]
	for _, at := range window[1:] {
		v := in[at]
		if v > top {
			best = at
		}
		top = max(top, v)
	}
	return best
}

func averagePool(out, in []float32, windows [][]int32, share float32) {
	for i, window := range windows {
		var sum float32
		for _, at := range window {
			sum += in[at]
		}
		out[i] = sum * share
	}
}

func averagePoolGrad(grad, upstream []float32, windows [][]int32, share float32) {
	clear(grad)
	for i, window := range windows {
		for _, at := range window {
			grad[at] += upstream[i] * share
		}
	}
}
