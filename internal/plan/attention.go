package plan

import "math"

// Attention is scaled dot-product attention with several heads. X[Batch,Length,3,Heads,Size] holds
// the queries, keys and values of each place, and Y is [Batch,Length,Heads,Size]. For each head,
//
//	Y = softmax(queries x transpose(keys) / sqrt(Size)) x values
//
// If it is Causal, a place attends only to itself and to those before it.
//
// If XGrad is present the op goes backward: it reads the gradient from Y, and writes that by X to
// XGrad. It computes the softmax again, so that no Length x Length matrix has to be kept.
type Attention struct {
	X, Y, XGrad                Buffer
	Batch, Length, Heads, Size int
	Causal                     bool
}

// Backward reports whether the op computes XGrad.
func (o Attention) Backward() bool { return o.XGrad.Len > 0 }

// Width is the number of values that Y has for each place.
func (o Attention) Width() int { return o.Heads * o.Size }

// Scale is the factor of the dot products.
func (o Attention) Scale() float32 { return float32(1 / math.Sqrt(float64(o.Size))) }

// Visible returns how many places, from the first on, a place attends to.
func (o Attention) Visible(place int) int {
	if o.Causal {
		return place + 1
	}
	return o.Length
}

func (o Attention) Operands() []Operand {
	n := o.Batch * o.Length * o.Width()
	return []Operand{reads(o.X, 3*n), {Buffer: o.Y, Need: n, Written: !o.Backward()}, optional(writes(o.XGrad, 3*n))}
}

func (o Attention) Reference(arena []float32, _ *Args) {
	x, y := o.X.In(arena), o.Y.In(arena)
	result := y
	if o.Backward() {
		result = o.XGrad.In(arena)
	}
	sums := make([]float64, len(result))
	for example := range o.Batch {
		for head := range o.Heads {
			for place := range o.Length {
				o.attend(sums, x, y, example, head, place)
			}
		}
	}
	for i, sum := range sums {
		result[i] = float32(sum)
	}
}

// attend adds one query's terms to the result.
func (o Attention) attend(sums []float64, x, y []float32, example, head, place int) {
	width, scale := o.Width(), float64(o.Scale())
	queryAt := func(place int) int { return (example*o.Length+place)*3*width + head*o.Size }
	keyAt := func(place int) int { return queryAt(place) + width }
	valueAt := func(place int) int { return queryAt(place) + 2*width }
	outputAt := (example*o.Length+place)*width + head*o.Size
	dot := func(a, b []float32) (sum float64) {
		for d := range o.Size {
			sum += float64(a[d]) * float64(b[d])
		}
		return sum
	}
	addTo := func(at int, factor float64, vector []float32) {
		for d := range o.Size {
			sums[at+d] += factor * float64(vector[d])
		}
	}

	scores := make([]float32, o.Visible(place))
	for j := range scores {
		scores[j] = float32(scale * dot(x[queryAt(place):], x[keyAt(j):]))
	}
	logP := logSoftmax(scores)
	if !o.Backward() {
		for j := range scores {
			addTo(outputAt, math.Exp(logP[j]), x[valueAt(j):])
		}
		return
	}
	grad := y[outputAt:]
	expected := 0.0
	for j := range scores {
		expected += math.Exp(logP[j]) * dot(grad, x[valueAt(j):])
	}
	for j := range scores {
		slope := scale * math.Exp(logP[j]) * (dot(grad, x[valueAt(j):]) - expected)
		addTo(queryAt(place), slope, x[keyAt(j):])
		addTo(keyAt(j), slope, x[queryAt(place):])
		addTo(valueAt(j), math.Exp(logP[j]), grad)
	}
}
