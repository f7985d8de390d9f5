package cpu

import "github.com/trainer/trainer/internal/plan"

func init() { register((*program).mapOp) }

// maxPiece is the longest run that one call of a vector loop covers.
const maxPiece = 4096

// mapOp sees Out as rows along the last axis. It cuts them into pieces, and runs the
// function's vector loop on each.
func (p *program) mapOp(o plan.Map) kernel {
	f := p.set.Map(o.Func)
	out, a, b := o.Out.In(p.arena), o.A.In(p.arena), o.B.In(p.arena)
	outer, inner := o.Axes[:len(o.Axes)-1], o.Axes[len(o.Axes)-1]
	width := min(maxPiece, inner.Size)
	pieces := ceilDiv(inner.Size, width) // in a row
	p.reserveTemp(2 * width)
	return p.splitFinely(len(out)/inner.Size*pieces, 8+width/2, func(s *scratch, from, to int) {
		for item := from; item < to; item++ {
			row := item / pieces
			start := item % pieces * width
			n := min(width, inner.Size-start)
			atA, atB := start*inner.StrideA, start*inner.StrideB
			rest := row
			for d := len(outer) - 1; d >= 0; d-- {
				index := rest % outer[d].Size
				atA += index * outer[d].StrideA
				atB += index * outer[d].StrideB
				rest /= outer[d].Size
			}
			pieceA := contiguous(s.temp, a, atA, inner.StrideA, n)
			pieceB := contiguous(s.temp[width:], b, atB, inner.StrideB, n)
			f(out[row*inner.Size+start:][:n], pieceA, pieceB)
		}
	})
}

// contiguous returns n strided values of x as a vector loop takes them, copying to temp if it must.
func contiguous(temp, x []float32, at, stride, n int) []float32 {
	switch {
	case x == nil:
		return nil
	case stride == 0:
		return x[at : at+1]
	case stride == 1:
		return x[at : at+n]
	}
	for i := range n {
		temp[i] = x[at+i*stride]
	}
	return temp[:n]
}
