package compile

import (
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

// An arena hands out offsets. A temporary takes the start of the smallest gap that fits it,
// and gaps that touch become one.
type arena struct {
	size int
	gaps []plan.Buffer // These are in order of offset.
	held map[int]bool  // A temporary starts at each of these offsets.
}

// wholeLines rounds a number of words up, so that every buffer starts on a cache line.
func wholeLines(n int) int {
	const lineWords = 16
	return (n + lineWords - 1) / lineWords * lineWords
}

func end(b plan.Buffer) int { return b.Offset + b.Len }

// fresh returns memory that nothing else has used.
func (a *arena) fresh(n int) plan.Buffer {
	b := plan.Buffer{Offset: a.size, Len: n}
	a.size += wholeLines(n)
	return b
}

// take returns a temporary.
func (a *arena) take(n int) plan.Buffer {
	need := wholeLines(n)
	best := -1
	for i, gap := range a.gaps {
		if gap.Len >= need && (best < 0 || gap.Len < a.gaps[best].Len) {
			best = i
		}
	}
	if best < 0 {
		a.grow(need)
		best = len(a.gaps) - 1
	}
	gap := &a.gaps[best]
	b := plan.Buffer{Offset: gap.Offset, Len: n}
	gap.Offset += need
	gap.Len -= need
	if gap.Len == 0 {
		a.gaps = slices.Delete(a.gaps, best, best+1)
	}
	a.held[b.Offset] = true
	return b
}

// grow makes the arena end with a gap of that size.
func (a *arena) grow(need int) {
	if last := len(a.gaps) - 1; last >= 0 && end(a.gaps[last]) == a.size {
		need -= a.gaps[last].Len
	}
	a.addGap(a.fresh(need))
}

// release frees b if it is a temporary.
func (a *arena) release(b plan.Buffer) {
	if a.held[b.Offset] {
		delete(a.held, b.Offset)
		a.addGap(plan.Buffer{Offset: b.Offset, Len: wholeLines(b.Len)})
	}
}

func (a *arena) addGap(gap plan.Buffer) {
	i, _ := slices.BinarySearchFunc(a.gaps, gap.Offset, func(other plan.Buffer, offset int) int { return other.Offset - offset })
	if i < len(a.gaps) && a.gaps[i].Offset == end(gap) {
		gap.Len += a.gaps[i].Len
		a.gaps = slices.Delete(a.gaps, i, i+1)
	}
	if i > 0 && end(a.gaps[i-1]) == gap.Offset {
		a.gaps[i-1].Len += gap.Len
		return
	}
	a.gaps = slices.Insert(a.gaps, i, gap)
}
