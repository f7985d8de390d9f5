package simd

import (
	"math"

	"github.com/trainer/trainer/internal/plan"
)

// Portable is the Set in plain Go. Products are wrapped in float32() so that no
// compiler fuses them with a sum.
var Portable = &Set{
	Name:         "portable",
	Arithmetic:   "portable",
	Lanes:        8,
	TileCols:     portableCols,
	Pack:         copyRows,
	Multiply:     multiply,
	CopyRows:     copyRows,
	AddRows:      addRows,
	Dropout:      dropout,
	Transpose:    transpose,
	Pixels:       pixels,
	GatherPixels: gatherPixels,
	Sum:          sum,
	Norms:        portableNorms,
	LayerNorms:   portableLayerNorms,
	Softmax:      portableSoftmax,
	Lookups:      portableLookups,
	Rounding:     portableRounding,
	Blocked:      portableBlocked,
	Planes:       portablePlanes,
	maps:         map[plan.Func]MapFunc{plan.Copy: copyWords},
	updates: [...]updateFunc{
		plan.Descent:  descend,
		plan.Momentum: momentum,
		plan.Adam:     adam,
		plan.Adagrad:  adagrad,
		plan.RMSprop:  rmsprop,
	},
}

const portableCols = 16

func multiply(t *Tile) {
	for i := range t.Rows {
		var sums [portableCols]float32
		if t.Resume {
			copy(sums[:t.Cols], t.C[i*t.StrideC:])
		}
		for j := 0; j < t.Cols; j += 8 {
			dot8((*[8]float32)(sums[j:]), t.A[i*t.RowA:], t.StepA, t.B[j:], t.StepB, t.Depth)
		}
		t.finishRow(i, sums[:])
	}
}

// finishRow stores a row's sums, after the bias and ReLU.
func (c *Block) finishRow(i int, sums []float32) {
	row := c.C[i*c.StrideC:][:c.Cols]
	for j, v := range sums[:c.Cols] {
		if c.Bias != nil {
			v += c.Bias[j]
		}
		if c.ReLU {
			v = max(v, 0)
		}
		row[j] = v
	}
}

// dot8 adds a[depth] x b[depth,8] to s[8]. It keeps the eight sums in registers.
func dot8(s *[8]float32, a []float32, stepA int, b []float32, stepB, depth int) {
	s0, s1, s2, s3, s4, s5, s6, s7 := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
	for k := range depth {
		x := a[k*stepA]
		row := (*[8]float32)(b[k*stepB:])
		s0 += float32(x * row[0])
		s1 += float32(x * row[1])
		s2 += float32(x * row[2])
		s3 += float32(x * row[3])
		s4 += float32(x * row[4])
		s5 += float32(x * row[5])
		s6 += float32(x * row[6])
		s7 += float32(x * row[7])
	}
	*s = [8]float32{s0, s1, s2, s3, s4, s5, s6, s7}
}

func copyRows(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	for i := range rows {
		copy(dst[i*dstStride:], src[i*srcStride:][:cols])
	}
}

func addRows(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	for i := range rows {
		for j, v := range src[i*srcStride:][:cols] {
			dst[i*dstStride+j] += v
		}
	}
}

func dropout(out, x []float32, first int, mask plan.Mask) {
	for i, v := range x[:len(out)] {
		out[i] = 0
		if mask.Keeps(first + i) {
			out[i] = v * mask.Scale
		}
	}
}

func transpose(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	for i := range rows {
		for j, v := range src[i*srcStride:][:cols] {
			dst[j*dstStride+i] = v
		}
	}
}

func pixels(dst []float32, src []uint8) {
	for i, v := range src[:len(dst)] {
		dst[i] = float32(v) / 255
	}
}

func gatherPixels(dst []float32, table []uint8, width int, rows []int32) {
	for i, row := range rows {
		pixels(dst[i*width:][:width], table[int(row)*width:])
	}
}

func sum(x []float32) float32 {
	var s [8]float32
	for i, v := range x {
		s[i%8] += v
	}
	return ((s[0] + s[4]) + (s[1] + s[5])) + ((s[2] + s[6]) + (s[3] + s[7]))
}

// copyWords is the loop for plan.Copy. It must not go through float64, which would change
// an int32 that reads as a signalling NaN.
func copyWords(out, a, _ []float32) {
	if len(a) > 1 {
		copy(out, a)
		return
	}
	for i := range out {
		out[i] = a[0]
	}
}

// portableMap returns a loop that calls the definition of f for each value.
func portableMap(f plan.Func) MapFunc {
	exact := f.Exact()
	unary := f.Arity() == 1
	return func(out, a, b []float32) {
		if unary {
			b = a
		}
		stepA, stepB := min(len(a)-1, 1), min(len(b)-1, 1) // zero for an input that is broadcast
		for i := range out {
			out[i] = float32(exact(float64(a[i*stepA]), float64(b[i*stepB])))
		}
	}
}

// The updates follow the lines of plan.Coefficients. They find a result that is not finite
// without a branch: x*0 is 0 for a finite x and otherwise NaN, which stays in a sum.

func descend(out, w, grad, _, _ []float32, c *plan.Coefficients) bool {
	var check float32
	for i := range out {
		x := step(w[i], gradient(grad[i], w[i], c), c)
		out[i] = x
		check += x * 0
	}
	return check == 0
}

func momentum(out, w, grad, m, _ []float32, c *plan.Coefficients) bool {
	var check float32
	for i := range out {
		m[i] = float32(c.Beta1*m[i]) + gradient(grad[i], w[i], c)
		x := step(w[i], m[i], c)
		out[i] = x
		check += x * 0
	}
	return check == 0
}

func adam(out, w, grad, m, v []float32, c *plan.Coefficients) bool {
	var check float32
	for i := range out {
		g := gradient(grad[i], w[i], c)
		m[i] = float32(c.Beta1*m[i]) + float32(c.OneMinusBeta1*g)
		v[i] = float32(c.Beta2*v[i]) + float32(c.OneMinusBeta2*float32(g*g))
		root := float32(math.Sqrt(float64(v[i])))
		x := step(w[i], m[i]/(float32(root*c.Unbias)+c.Epsilon), c)
		out[i] = x
		check += x*0 + v[i]*0
	}
	return check == 0
}

func adagrad(out, w, grad, m, _ []float32, c *plan.Coefficients) bool {
	var check float32
	for i := range out {
		g := gradient(grad[i], w[i], c)
		m[i] += float32(g * g)
		root := float32(math.Sqrt(float64(m[i])))
		x := step(w[i], g/(root+c.Epsilon), c)
		out[i] = x
		check += x*0 + m[i]*0
	}
	return check == 0
}

func rmsprop(out, w, grad, m, _ []float32, c *plan.Coefficients) bool {
	var check float32
	for i := range out {
		g := gradient(grad[i], w[i], c)
		m[i] = float32(c.Beta2*m[i]) + float32(c.OneMinusBeta2*float32(g*g))
		root := float32(math.Sqrt(float64(m[i])))
		x := step(w[i], g/(root+c.Epsilon), c)
		out[i] = x
		check += x*0 + m[i]*0
	}
	return check == 0
}

func gradient(grad, w float32, c *plan.Coefficients) float32 {
	return float32(grad*c.Scale) + float32(c.L2*w)
}

func step(w, direction float32, c *plan.Coefficients) float32 {
	return float32(w*c.Keep) - float32(c.Rate*direction)
}
