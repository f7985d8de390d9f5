package sparse

import (
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/trainer/trainer/internal/compiler/graph"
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

const (
	largestQuarter = 1<<16 - 1
	splitMixGamma  = 0x9e3779b97f4a7c15
)

func newInitializer(table graph.Table) initializer {
	deviationOfSum := (1 << 16) / math.Sqrt(3)
	return initializer{
		key:   splitMix(table.Seed) ^ xxhash.Sum64String(table.Name),
		scale: float32(float64(table.Sigma) / deviationOfSum),
	}
}

func (s initializer) fill(row []float32, id int32) {
	if s.scale == 0 {
		clear(row)
		return
	}
	state := s.key + uint64(id)*uint64(len(row))*splitMixGamma
	for i := range row {
		bits := splitMix(state)
		state += splitMixGamma
		sum := bits&largestQuarter + bits>>16&largestQuarter + bits>>32&largestQuarter + bits>>48
		row[i] = float32(int32(sum)-2*largestQuarter) * s.scale
	}
}

// splitMix returns the next output of SplitMix64 from that state.
func splitMix(x uint64) uint64 {
	x += splitMixGamma
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
