package cpu

import "github.com/trainer/trainer/internal/plan"

func init() { register((*program).round) }

// round shares X among the threads, in whole cache lines.
func (p *program) round(o plan.Round) kernel {
	out, x := o.Out.In(p.arena), o.X.In(p.arena)
	return p.split(ceilDiv(len(x), cacheLine), costOfLine, func(_ *scratch, fromLine, toLine int) {
		from, to := fromLine*cacheLine, min(toLine*cacheLine, len(x))
		p.set.Round(out[from:to], x[from:to], o.Precision)
	})
}
