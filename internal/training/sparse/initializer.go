package sparse

import (
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/device/simd"
)

// An initializer gives each row of a table its starting values. Checkpoints leave out the
// rows that still have those, so the formula can never change. docs/formats.md states it.
//
// A value is the sum of four uniform numbers, which is close to normal. They are the
// quarters of one output of SplitMix64, so any row can be made without the others.
type initializer struct {
	key   uint64
	scale float32
}

func newInitializer(table graph.Table) initializer {
	deviationOfSum := (1 << 16) / math.Sqrt(3)
	return initializer{
		key:   simd.SplitMix(table.Seed) ^ xxhash.Sum64String(table.Name),
		scale: float32(float64(table.Sigma) / deviationOfSum),
	}
}

func (s initializer) fill(row []float32, id int32) {
	if s.scale == 0 {
		clear(row)
		return
	}
	simd.Best.Noise(row, s.key+uint64(id)*uint64(len(row))*simd.SplitMixGamma, s.scale)
}
