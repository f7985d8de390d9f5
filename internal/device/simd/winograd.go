package simd

// Winograd's method F(2x2, 3x3) gets 2x2 results of a 3x3 convolution from 16 multiplications,
// in place of 36 (Lavin and Gray, 2016). With d for the 4x4 inputs and g for the filter,
//
//	results = OutputTransform(InputTransform(d) * FilterTransform(g))
//
// where * works element by element. The gradient by the filter is
//
//	FilterGradTransform(InputTransform(d) * OutputGradTransform(gradient by the results))
//
// The transforms only add, subtract and halve, so the method is as accurate as plain sums are.

// A Transform takes a square x to m x transpose(m), for a matrix m of its own.
type Transform int

const (
	InputTransform Transform = iota
	FilterTransform
	OutputTransform
	OutputGradTransform
	FilterGradTransform
)

const (
	// WinogradOutputs is the side of a square of results.
	WinogradOutputs = 2
	// WinogradSide is the side of a square of inputs, and of a transformed square.
	WinogradSide = WinogradOutputs + 2
)

// transformMatrices has each Transform's m. The generator has the same table.
var transformMatrices = [...][][]float32{
	InputTransform:      {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
	FilterTransform:     {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
	OutputTransform:     {{1, 1, 1, 0}, {0, 1, -1, -1}},
	OutputGradTransform: {{1, 0}, {1, 1}, {1, -1}, {0, -1}},
	FilterGradTransform: {{1, 0.5, 0.5, 0}, {0, 0.5, -0.5, 0}, {0, 0.5, 0.5, 1}},
}

// Squares is memory in which a square has the cell of row i and column j at i*Row + j*Col from its start.
type Squares struct {
	Values   []float32
	Row, Col int
}

type cell = [BlockChannels]float32

func (s Squares) cell(start, i, j int) *cell { return (*cell)(s.Values[start+i*s.Row+j*s.Col:]) }

func winograd(t Transform, dst Squares, next int, src Squares, at Offsets) {
	m := transformMatrices[t]
	for n, start := range at.list {
		for i, down := range m {
			var row [WinogradSide]cell // of m x
			for r, weight := range down {
				for c := range down {
					addMultiple(&row[c], src.cell(int(start), r, c), weight)
				}
			}
			for j, across := range m {
				var sum cell
				for c, weight := range across {
					addMultiple(&sum, &row[c], weight)
				}
				*dst.cell(n*next, i, j) = sum
			}
		}
	}
}

func addMultiple(sum, x *cell, weight float32) {
	if weight == 0 {
		return
	}
	for i, v := range x {
		sum[i] += float32(weight * v)
	}
}
