package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// A group is several vectors of one width that go through the same steps. A long formula is one
// chain of instructions, each of which waits for the last. Taking each step for a whole group
// keeps the processor busy meanwhile.
type group []vector

// An operand is a group of the same size, a float32 for every lane, or an Op for every member.
type operand any

// groupOf makes a group from a function that returns each member.
func groupOf(size int, member func(i int) vector) group {
	g := make(group, size)
	for i := range g {
		g[i] = member(i)
	}
	return g
}

func (g group) width() width { return width(g[0].Size() / 4) }

// memberOf returns what stands for an operand in the instruction for the i'th member.
func memberOf(x operand, i int) Op {
	switch x := x.(type) {
	case group:
		return x[i]
	case float32:
		return constant(x)
	}
	return x.(Op)
}

// apply emits a three-operand instruction for g (op) b into new registers.
func (g group) apply(instruction func(...Op), b operand) group {
	return groupOf(len(g), func(i int) vector {
		out := g.width().vector()
		instruction(memberOf(b, i), g[i], out)
		return out
	})
}

// convert emits a two-operand instruction into new registers.
func (g group) convert(instruction func(...Op)) group {
	return groupOf(len(g), func(i int) vector {
		out := g.width().vector()
		instruction(g[i], out)
		return out
	})
}

// update emits an instruction that changes g in place, from a and b. One example is g += a x b.
func (g group) update(instruction func(...Op), a group, b operand) group {
	for i := range g {
		instruction(memberOf(b, i), a[i], g[i])
	}
	return g
}

func (g group) add(b operand) group { return g.apply(VADDPS, b) }
func (g group) sub(b operand) group { return g.apply(VSUBPS, b) }
func (g group) mul(b operand) group { return g.apply(VMULPS, b) }
func (g group) div(b operand) group { return g.apply(VDIVPS, b) }

// filled returns a group like g, with v in every lane.
func (g group) filled(v float32) group {
	return groupOf(len(g), func(int) vector { return g.width().load(constant(v), nil, g.width().vector()) })
}

// VMAXPS and VMINPS return their second operand if either is NaN, so these two keep a NaN in g.
func (g group) atLeast(limit float32) group { return g.filled(limit).apply(VMAXPS, g) }
func (g group) atMost(limit float32) group  { return g.filled(limit).apply(VMINPS, g) }

// bySign takes each lane from ifSet where g has its sign bit set, and otherwise from ifClear.
func (g group) bySign(ifSet, ifClear group) group {
	return groupOf(len(g), func(i int) vector {
		out := g.width().vector()
		if g.width() == avx2 {
			VBLENDVPS(g[i], ifSet[i], ifClear[i], out)
			return out
		}
		signs := K()
		VPMOVD2M(g[i], signs)
		VBLENDMPS(ifSet[i], ifClear[i], signs, out)
		return out
	})
}

// zeroWhere clears the lanes of g in which the predicate holds for a and b.
func (g group) zeroWhere(a group, predicate uint64, b operand) group {
	return groupOf(len(g), func(i int) vector {
		if g.width() == avx2 {
			return apply(VANDNPS, compare(a[i], predicate, memberOf(b, i)), g[i])
		}
		holds := K()
		VCMPPS(Imm(predicate), memberOf(b, i), a[i], holds)
		VXORPS(g[i], g[i], holds, g[i])
		return g[i]
	})
}
