package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// This file has the approximations of the transcendental functions. They give the same bits at both widths.

const signBit = 1 << 31

func negate(x group) group   { return x.apply(VXORPS, bits(signBit)) }
func absolute(x group) group { return x.apply(VANDPS, bits(signBit-1)) }

// horner evaluates a polynomial whose coefficients start with the highest power.
func horner(x group, coefficients ...float32) group {
	p := x.filled(coefficients[0])
	for _, c := range coefficients[1:] {
		p.update(VFMADD213PS, x, c)
	}
	return p
}

// splitExp returns integers n, the same as floats, and values q with e^x = 2^n (1+q). The series
// for q errs by under 1e-8, since its argument is within ln(2)/2 of zero.
func splitExp(x group) (n, whole, q group) {
	const high = float32(math.Ln2)
	n = x.mul(float32(math.Log2E)).convert(VCVTPS2DQ)
	whole = n.convert(VCVTDQ2PS)
	r := x.convert(VMOVAPS) // x - n ln(2)
	r.update(VFNMADD231PS, whole, high)
	r.update(VFNMADD231PS, whole, float32(math.Ln2-float64(high)))
	return n, whole, r.mul(horner(r, 1./5040, 1./720, 1./120, 1./24, 1./6, 1./2, 1))
}

// twoToThe returns 2^n as floats, by writing the integers n into the exponent.
func twoToThe(n group) group { return n.apply(VPADDD, bits(127)).apply(VPSLLD, Imm(23)) }

func exp(x group) group { return expWithinRange(x.atLeast(-104).atMost(89)) }

// expWithinRange takes -104 to 89, at whose ends the results are 0 and infinity.
func expWithinRange(x group) group {
	n, whole, q := splitExp(x)
	fraction := q.add(float32(1))
	if x.width() == avx512 {
		return fraction.apply(VSCALEFPS, whole)
	}
	// Scaling in two halves lets a result underflow and overflow.
	half := n.apply(VPSRAD, Imm(1))
	return fraction.mul(twoToThe(half)).mul(twoToThe(n.apply(VPSUBD, half)))
}

func sigmoid(x group) group {
	divisor := exp(negate(x)).add(float32(1))
	return x.filled(1).div(divisor)
}

// tanh is m/(m+2) with m = e^2|x| - 1, which stays accurate near zero.
func tanh(x group) group {
	size := absolute(x).atMost(10)
	n, _, q := splitExp(size.add(size))
	scale := twoToThe(n)
	m := scale.sub(float32(1)).update(VFMADD231PS, q, scale)
	return m.div(m.add(float32(2))).apply(VORPS, x.apply(VANDPS, bits(signBit)))
}

// normal returns the standard normal distribution function, within 1e-7 by
// formula 7.1.26 of Abramowitz and Stegun, and e^(-x*x/2).
func normal(x group) (cdf, bell group) {
	divisor := horner(absolute(x), 0.3275911/math.Sqrt2, 1)
	t := x.filled(1).div(divisor)
	bell = expWithinRange(x.mul(x).mul(float32(-0.5)).atLeast(-104))
	series := horner(t, 1.061405429/2, -1.453152027/2, 1.421413741/2, -0.284496736/2, 0.254829592/2)
	tail := series.mul(t).mul(bell)
	return x.bySign(tail, x.filled(1).sub(tail)), bell
}

func gelu(x group) group {
	cdf, _ := normal(x)
	return x.mul(cdf)
}

func geluGrad(g, x group) group {
	cdf, bell := normal(x)
	cdf.update(VFMADD231PS, x, bell.mul(float32(1/math.Sqrt(2*math.Pi))))
	return g.mul(cdf)
}
