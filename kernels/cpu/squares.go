package cpu

import "github.com/trainer/trainer/internal/plan"

func init() { register((*program).sumSquares) }

// sumSquares shares the blocks of X[n] among the threads.
func (p *program) sumSquares(o plan.SumSquares) kernel {
	out, x := o.Out.In(p.arena), o.X.In(p.arena)
	multiply := p.set.Map(plan.Mul)
	p.reserveTemp(plan.SquaresBlock)
	return p.split(len(out), plan.SquaresBlock/2, func(s *scratch, from, to int) {
		for i := from; i < to; i++ {
			block := x[i*plan.SquaresBlock : min((i+1)*plan.SquaresBlock, len(x))]
			squares := s.temp[:len(block)]
			multiply(squares, block, block)
			out[i] = p.set.Sum(squares)
		}
	})
}
