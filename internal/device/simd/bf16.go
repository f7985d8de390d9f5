package simd

import (
	"math"

	"github.com/trainer/trainer/internal/plan"
)

// A product in bf16 takes both of its operands packed. A line is a row of A or a column of B, and a
// pair is two neighbours along a line, rounded into the halves of one word. A tile is 16 x 16 pairs: in
// A it has a row for each of 16 lines, and in B a column. A panel is PanelLines lines. For each step of
// StepDepth values along them it holds the tile of its first 16 lines, and then that of the others.
const (
	TileLines  = 16
	StepDepth  = 32
	TileWords  = TileLines * StepDepth / 2
	PanelLines = 2 * TileLines
	StepWords  = 2 * TileWords
)

// A PairsFunc makes a tile from a part of a matrix whose rows are stride values apart.
type PairsFunc func(tile, src []float32, stride int)

// BF16 is the loops of products that a processor computes in bf16.
type BF16 struct {
	// Name is part of the arithmetic of a program that uses them, since each kind sums in its own way.
	Name string
	// Enable asks the operating system for what they need, and reports whether they can be used.
	Enable func() bool
	// Along takes src[TileLines,StepDepth], and Down takes src[StepDepth,TileLines]. Along
	// makes a tile of A and Down one of B. The other two make the tile of the other operand.
	Along, Down, AlongTransposed, DownTransposed PairsFunc
	// Multiply sets c[PanelLines,panels*PanelLines] to one panel of A times that many panels of B.
	Multiply func(c []float32, strideC int, a, b []float32, panels int)
}

// PortableBF16 is the definition of the loops. It is too slow for anything but tests.
var PortableBF16 = &BF16{
	Name:            "portable bf16",
	Enable:          func() bool { return true },
	Along:           func(tile, src []float32, stride int) { pairs(tile, TileLines, 1, src, stride, 1) },
	AlongTransposed: func(tile, src []float32, stride int) { pairs(tile, 1, TileLines, src, stride, 1) },
	Down:            func(tile, src []float32, stride int) { pairs(tile, 1, TileLines, src, 1, stride) },
	DownTransposed:  func(tile, src []float32, stride int) { pairs(tile, TileLines, 1, src, 1, stride) },
	Multiply:        multiplyBF16,
}

// pairs takes the distances between two lines and between two pairs in the tile, and those between
// two lines and between two values in src.
func pairs(tile []float32, tileLine, tilePair int, src []float32, srcLine, srcValue int) {
	for line := range TileLines {
		for pair := range StepDepth / 2 {
			first := line*srcLine + 2*pair*srcValue
			low := math.Float32bits(plan.BF16.Round(src[first])) >> 16
			high := math.Float32bits(plan.BF16.Round(src[first+srcValue]))
			tile[line*tileLine+pair*tilePair] = math.Float32frombits(high | low)
		}
	}
}

func unpair(pair float32) (first, second float32) {
	bits := math.Float32bits(pair)
	return math.Float32frombits(bits << 16), math.Float32frombits(bits &^ 0xffff)
}

func multiplyBF16(c []float32, strideC int, a, b []float32, panels int) {
	for i := range PanelLines {
		for j := range panels * PanelLines {
			lineA := a[i*TileLines:]
			lineB := b[j/PanelLines*len(a)+j/TileLines%2*TileWords+j%TileLines:]
			var sum float32
			for step := 0; step < len(a); step += StepWords {
				for pair := range StepDepth / 2 {
					a0, a1 := unpair(lineA[step+pair])
					b0, b1 := unpair(lineB[step+pair*TileLines])
					sum += a0*b0 + a1*b1
				}
			}
			c[i*strideC+j] = sum
		}
	}
}
