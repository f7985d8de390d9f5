package compress

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/support/floats"
)

var formats = []optim.Compression{optim.BF16, optim.Int8}

// onEachSet runs a test with each set of loops that this processor has.
func onEachSet(t *testing.T, test func(t *testing.T)) {
	defer func(best *simd.Set) { simd.Best = best }(simd.Best)
	for _, simd.Best = range simd.Sets {
		t.Run(simd.Best.Name, test)
	}
}

func pack(c Codec, values []float32) []float32 {
	packed := slices.Repeat([]float32{7}, c.Words()) // Pack must write every byte.
	c.Pack(packed, 0, values)
	return packed
}

func roundTrip(format optim.Compression, values ...float32) []float32 {
	c := New(format, len(values), len(values))
	sum := make([]float32, len(values))
	c.Add(sum, 0, pack(c, values))
	return sum
}

// randomValues gives each block a magnitude of its own.
func randomValues(r *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for block := range slices.Chunk(values, Block) {
		magnitude := math.Pow(10, float64(r.IntN(40)-20))
		for i := range block {
			block[i] = float32(r.NormFloat64() * magnitude)
		}
	}
	return values
}

func TestValuesRoundToTheNearestAndTiesToEven(t *testing.T) {
	onEachSet(t, func(t *testing.T) {
		// Nine values fill a vector and leave a tail.
		got := roundTrip(optim.Int8, 0.5, 1.5, -2.5, 2.51, -127, 126.4, 0, -0.49, 3.5)
		require.Equal(t, []float32{0, 2, -2, 3, -127, 126, 0, 0, 4}, got)
		// From 256 on, a bfloat16 holds only even numbers.
		got = roundTrip(optim.BF16, 257, 259, -257, -259, 257.01, 1, 0, 511, 261)
		require.Equal(t, []float32{256, 260, -256, -260, 258, 1, 0, 512, 260}, got)
	})
}

func TestTheErrorIsAtMostHalfAStep(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	values := randomValues(r, 20*Block+13)
	asInt8 := roundTrip(optim.Int8, values...)
	asBF16 := roundTrip(optim.BF16, values...)
	for i, v := range values {
		block := values[i/Block*Block : min(len(values), (i/Block+1)*Block)]
		largest := max(slices.Max(block), -slices.Min(block))
		require.InDelta(t, v, asInt8[i], float64(largest)/127*0.5001)
		require.InDelta(t, v, asBF16[i], math.Abs(float64(v))/256)
	}
}

func TestEverySetAndEveryCutGivesTheSameBits(t *testing.T) {
	onEachSet(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(2, 0))
		for trial := range 200 {
			length := 1 + r.IntN(4*Block)
			rounded := r.IntN(length + 1)
			c := New(formats[trial%2], rounded, length)
			values, old := randomValues(r, length), randomValues(r, length)

			tested := simd.Best
			simd.Best = simd.Portable
			wantPacked := pack(c, values)
			want := make([]float32, length)
			c.Apply(want, old, 0, wantPacked)
			simd.Best = tested

			cut := min(length, r.IntN(4)*Block)
			packed, got := make([]float32, c.Words()), make([]float32, length)
			c.Pack(packed, cut, values[cut:])
			c.Pack(packed, 0, values[:cut])
			c.Apply(got[cut:], old[cut:], cut, packed)
			c.Apply(got[:cut], old[:cut], 0, packed)
			require.Equal(t, floats.Bytes(wantPacked), floats.Bytes(packed))
			require.Equal(t, want, got)
			require.Equal(t, values[rounded:], got[rounded:], "the last values are exact")
		}
	})
}

func TestWhatCannotBeCarriedIsNotFinite(t *testing.T) {
	bad := []float32{
		float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.NaN()),
		math.Float32frombits(0x7fffffff), math.Float32frombits(0xffffffff), math.Float32frombits(0x7f800001),
	}
	onEachSet(t, func(t *testing.T) {
		for _, format := range formats {
			for _, value := range bad {
				for place := range 19 {
					values := slices.Repeat([]float32{1}, 19)
					values[place] = value
					require.False(t, floats.Finite(roundTrip(format, values...)[place]), "%s %v", format, value)
				}
			}
		}
		require.False(t, floats.Finite(roundTrip(optim.BF16, math.MaxFloat32)...))
		require.Equal(t, []float32{0, 0}, roundTrip(optim.Int8, math.SmallestNonzeroFloat32, 0))
	})
}

func TestMaxChangesAreSmallerThanTheWeights(t *testing.T) {
	const length = 100 * Block
	for _, format := range formats {
		words := New(format, length, length).Words()
		require.Less(t, MaxChanges(format)*words, length)
		require.GreaterOrEqual(t, (MaxChanges(format)+1)*words, length)
	}
}

func BenchmarkCodec(b *testing.B) {
	const length = 1 << 21
	values := randomValues(rand.New(rand.NewPCG(3, 0)), length)
	sum := make([]float32, length)
	defer func(best *simd.Set) { simd.Best = best }(simd.Best)
	for _, simd.Best = range simd.Sets {
		for _, format := range formats {
			c := New(format, length, length)
			packed := pack(c, values)
			b.Run(simd.Best.Name+"/"+string(format), func(b *testing.B) {
				b.SetBytes(4 * length)
				for b.Loop() {
					c.Pack(packed, 0, values)
					c.Apply(sum, values, 0, packed)
				}
			})
		}
	}
}
