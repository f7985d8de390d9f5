package plan

import (
	"math"
	"slices"
)

// A Precision is the format to which a product rounds its two factors, before it multiplies
// them. Its sums and its result are float32 in any case.
type Precision int

const (
	Float32 Precision = iota // The factors are used as they are.
	BF16                     // They keep 7 of the 23 bits of their fractions.
	TF32                     // They keep 10.
)

func (p Precision) String() string { return [...]string{"float32", "bf16", "tf32"}[p] }

// DroppedBits returns how many low bits of a float32 the format lacks.
func (p Precision) DroppedBits() int { return [...]int{0, 16, 13}[p] }

// Round returns the nearest value of the format, and for a tie the even one. As on
// processors that have bf16, a denormal number becomes zero. A NaN stays a NaN.
func (p Precision) Round(x float32) float32 {
	const (
		signBit      = 1 << 31
		exponentBits = 0x7f800000
		quietBit     = 1 << 22
	)
	if p == Float32 {
		return x
	}
	bits := math.Float32bits(x)
	unit := uint32(1) << p.DroppedBits() // This is the lowest bit that is kept.
	switch {
	case bits&^signBit > exponentBits:
		bits |= quietBit
	case bits&exponentBits == 0:
		bits &= signBit
	default:
		odd := bits >> p.DroppedBits() & 1
		bits += unit/2 - 1 + odd
	}
	return math.Float32frombits(bits &^ (unit - 1))
}

// rounded returns a copy of the values in the format.
func (p Precision) rounded(values []float32) []float32 {
	values = slices.Clone(values)
	for i, v := range values {
		values[i] = p.Round(v)
	}
	return values
}

// Round sets Out to X, rounded by Precision.Round. The Precision is not Float32.
type Round struct {
	Out, X    Buffer
	Precision Precision
}

func (o Round) Operands() []Operand { return []Operand{writes(o.Out, o.X.Len), reads(o.X, o.X.Len)} }

func (o Round) Reference(arena []float32, _ *Args) {
	copy(o.Out.In(arena), o.Precision.rounded(o.X.In(arena)))
}

// A Product is an op that has a Precision: a MatMul, a BatchMatMul or a Conv.
type Product interface {
	Op
	// Factors returns the two buffers whose values are multiplied, and their precision.
	Factors() (a, b Buffer, precision Precision)
	// WithFactors returns the same op with those in their place.
	WithFactors(a, b Buffer, precision Precision) Product
}

// SetPrecision gives every Product among the ops that precision.
func SetPrecision(ops []Op, precision Precision) {
	for i, op := range ops {
		if product, ok := op.(Product); ok {
			a, b, _ := product.Factors()
			ops[i] = product.WithFactors(a, b, precision)
		}
	}
}

// RoundingFirst returns a plan with the same results, for a device that has no kernel for
// some products in their precision. Unless hasKernel accepts a product, its factors are
// rounded into more memory at the end of the arena, and then multiplied in float32.
func (p *Plan) RoundingFirst(hasKernel func(Product) bool) *Plan {
	const alignment = 64 // words
	after := func(end int) int { return (end + alignment - 1) / alignment * alignment }
	result := &Plan{Size: p.Size}
	for _, stage := range p.Stages {
		var ops []Op
		for _, op := range stage {
			product, isProduct := op.(Product)
			if !isProduct {
				ops = append(ops, op)
				continue
			}
			a, b, precision := product.Factors()
			if precision == Float32 || hasKernel(product) {
				ops = append(ops, op)
				continue
			}
			roundedA := Buffer{Offset: after(p.Size), Len: a.Len}
			roundedB := Buffer{Offset: after(roundedA.Offset + a.Len), Len: b.Len}
			result.Size = max(result.Size, roundedB.Offset+b.Len)
			ops = append(ops,
				Round{Out: roundedA, X: a, Precision: precision},
				Round{Out: roundedB, X: b, Precision: precision},
				product.WithFactors(roundedA, roundedB, Float32))
		}
		result.Stages = append(result.Stages, ops)
	}
	return result
}
