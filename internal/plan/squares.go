package plan

// SquaresBlock is the number of values that SumSquares adds into one sum.
const SquaresBlock = 4096

// SumSquares cuts X into blocks of SquaresBlock values, of which the last may be shorter.
// Out gets the sum of the squares of each block.
type SumSquares struct {
	Out, X Buffer
}

// SquaresBlocks returns the number of sums that SumSquares makes of n values.
func SquaresBlocks(n int) int { return (n + SquaresBlock - 1) / SquaresBlock }

func (o SumSquares) Operands() []Operand {
	return []Operand{writes(o.Out, SquaresBlocks(o.X.Len)), reads(o.X, o.X.Len)}
}

func (o SumSquares) Reference(arena []float32, _ *Args) {
	out, x := o.Out.In(arena), o.X.In(arena)
	for i := range out {
		total := 0.0
		for _, value := range x[i*SquaresBlock : min((i+1)*SquaresBlock, len(x))] {
			total += float64(value) * float64(value)
		}
		out[i] = float32(total)
	}
}
