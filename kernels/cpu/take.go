package cpu

import (
	"math"

	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
)

func init() {
	register((*program).take)
	register((*program).takeGrad)
}

// nan is the result for an id or a label that is out of range.
var nan = float32(math.NaN())

// take copies rows of Table[Rows,Width] to Out[Count,Width].
func (p *program) take(o plan.Take) kernel {
	out, table, ids := o.Out.In(p.arena), o.Table.In(p.arena), o.IDs.Ints(p.arena)
	places := make([]int32, o.Count)
	for i := range places {
		places[i] = int32(i)
	}
	return p.split(o.Count, 16+o.Width/4, func(_ *scratch, from, to int) {
		for from < to {
			from += p.set.CopyListedRows(out, places[from:to], table, ids[from:to], o.Width)
			if from == to {
				return
			}
			// The id here is out of range.
			for j := range o.Width {
				out[from*o.Width+j] = nan
			}
			from++
		}
	})
}

// takeGrad adds the rows of Grad[Count,Width] to those of Out[Rows,Width]. Each thread owns some
// rows of Out, and goes through all the ids in order to find its own. So a row's sum has one
// order whatever the threads, and the work is (Rows + Count) x Width.
func (p *program) takeGrad(o plan.TakeGrad) kernel {
	out, grad, ids := o.Out.In(p.arena), o.Grad.In(p.arena), o.IDs.Ints(p.arena)
	const blockLen = 1024 // A thread picks its own ids out of this many at a time.
	p.reserveTemp(2 * blockLen)
	clearCost := 1 + o.Width/8
	addCost := o.Count * (16 + o.Width/4) / max(1, o.Rows)
	return p.split(o.Rows, clearCost+addCost, func(s *scratch, from, to int) {
		clear(out[from*o.Width : to*o.Width])
		room := floats.Ints(s.temp)
		rows, places := room[:blockLen], room[blockLen:]
		for first := 0; first < len(ids); first += blockLen {
			count := 0
			for i, id := range ids[first:min(first+blockLen, len(ids))] {
				rows[count] = id
				places[count] = int32(first + i)
				count += oneIfWithin(int(id), from, to)
			}
			p.set.AddListedRows(out, rows[:count], grad, places[:count], o.Width)
		}
	})
}

// oneIfWithin is 1 if n is from low up to high, and otherwise 0. It has no branch, which a
// processor could not predict for ids.
func oneIfWithin(n, low, high int) int {
	isBelowHigh := n - high // A sign bit says yes.
	isBelowLow := n - low
	return int(uint64(isBelowHigh&^isBelowLow) >> 63)
}
