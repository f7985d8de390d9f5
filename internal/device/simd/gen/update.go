package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The fields of plan.Coefficients, in order.
const (
	scale = iota
	l2
	keep
	rate
	beta1
	oneMinusBeta1
	beta2
	oneMinusBeta2
	unbias
	epsilon
)

func updates() {
	update("descend", 0)
	update("momentum", 1)
	update("adam", 2)
	update("adagrad", 1)
	update("rmsprop", 1)
}

// update emits out[n] from w[n] and grad[n], and updates that many of the moments m[n] and v[n].
// It follows the lines of plan.Coefficients exactly, with no fused multiply-add.
func update(name string, moments int) {
	function(name+"AVX2", "func(out, w, grad, m, v []float32, c *float32) bool")
	c := param("c")
	offset := GP64()
	check := zero() // stays zero while every result is finite
	XORQ(offset, offset)
	at := map[string]Mem{}
	operands := []string{"out", "w", "grad", "m", "v"}
	for _, slice := range operands[:3+moments] {
		at[slice] = Mem{Base: base(slice), Index: offset, Scale: 1}
	}
	// There are registers to hold only the fields that every rule uses.
	var held []vector
	field := func(index int) vector {
		if index < len(held) {
			return held[index]
		}
		out := YMM()
		VBROADCASTSS(Mem{Base: c, Disp: 4 * index}, out)
		return out
	}
	for index := range beta1 {
		held = append(held, field(index))
	}
	// x-x is 0 for a finite x and otherwise NaN.
	checkFinite := func(x vector) { VORPS(sub(x, x), check, check) }
	sweep(length("out"), func(mask vector) {
		get := func(slice string) vector { return load(at[slice], mask, YMM()) }
		// divideByRoot stores squares as the only moment, and returns g / (sqrt(squares) + epsilon).
		divideByRoot := func(g, squares vector) vector {
			store(squares, mask, at["m"])
			checkFinite(squares)
			VSQRTPS(squares, squares)
			return div(g, add(squares, field(epsilon)))
		}
		prefetchForWriting(at["out"].Offset(writingLead))
		w := get("w")
		d := add(mul(get("grad"), field(scale)), mul(field(l2), w))
		switch name {
		case "momentum":
			d = add(mul(field(beta1), get("m")), d)
			store(d, mask, at["m"])
		case "adam":
			m := add(mul(field(beta1), get("m")), mul(field(oneMinusBeta1), d))
			v := add(mul(field(beta2), get("v")), mul(field(oneMinusBeta2), mul(d, d)))
			store(m, mask, at["m"])
			store(v, mask, at["v"])
			checkFinite(v)
			VSQRTPS(v, v)
			d = div(m, add(mul(v, field(unbias)), field(epsilon)))
		case "adagrad":
			d = divideByRoot(d, add(get("m"), mul(d, d)))
		case "rmsprop":
			d = divideByRoot(d, add(mul(field(beta2), get("m")), mul(field(oneMinusBeta2), mul(d, d))))
		}
		w = sub(mul(w, field(keep)), mul(field(rate), d))
		store(w, mask, at["out"])
		checkFinite(w)
	}, func() { ADDQ(Imm(32), offset) })
	finite := GP8()
	VPTEST(check, check)
	SETEQ(finite)
	Store(finite, ReturnIndex(0))
	finish()
}
