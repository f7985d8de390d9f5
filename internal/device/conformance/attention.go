package conformance

import (
	"fmt"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(attentions) }

func attentions() []Case {
	// The scores of the third overflow an exponential unless their maximum is subtracted. The
	// last two have more places, or a larger size, than a block of CUDA threads.
	shapes := []struct {
		plan.Attention
		spread float32
	}{
		{plan.Attention{Batch: 1, Length: 1, Heads: 1, Size: 1}, 1},
		{plan.Attention{Batch: 2, Length: 35, Heads: 2, Size: 9}, 2},
		{plan.Attention{Batch: 1, Length: 5, Heads: 3, Size: 1}, 12},
		{plan.Attention{Batch: 1, Length: 3, Heads: 1, Size: 260}, 1},
		{plan.Attention{Batch: 1, Length: 259, Heads: 1, Size: 2}, 2},
	}
	var cases []Case
	for _, shape := range shapes {
		for _, causal := range []bool{true, false} {
			if !causal && shape.Length > 100 {
				continue // It would add only time.
			}
			shape.Causal = causal
			cases = append(cases, attention(shape.Attention, shape.spread))
		}
	}
	return cases
}

// attention goes forward and backward. Its inputs lie between -spread and spread.
func attention(shape plan.Attention, spread float32) Case {
	build := func(a *Arena) []plan.Op {
		forward := shape
		n := forward.Batch * forward.Length * forward.Width()
		forward.X, forward.Y = a.Uniform(3*n, -spread, spread), a.Out(n)
		backward := forward
		backward.Y, backward.XGrad = a.In(n), a.Out(3*n)
		return []plan.Op{forward, backward}
	}
	name := fmt.Sprintf("attention %dx%dx%dx%d %v", shape.Batch, shape.Length, shape.Heads, shape.Size, shape.Causal)
	return Case{Name: name, Tolerance: 5e-5, BuildOps: build}
}
