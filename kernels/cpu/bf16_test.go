package cpu_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/device/conformance"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/kernels/cpu"
)

// eachBF16 runs a test for the plain loops, and for each kind that this processor has.
func eachBF16(t *testing.T, test func(t *testing.T, set *simd.Set)) {
	for _, loops := range append([]*simd.BF16{simd.PortableBF16}, simd.Best.BF16...) {
		set := *simd.Best
		set.BF16 = []*simd.BF16{loops}
		t.Run(loops.Name, func(t *testing.T) {
			if !loops.Enable() {
				t.Skip("the operating system refuses them")
			}
			test(t, &set)
		})
	}
}

func TestEachKindOfBF16Conforms(t *testing.T) {
	eachBF16(t, func(t *testing.T, set *simd.Set) {
		for _, c := range conformance.Cases() {
			if strings.HasSuffix(c.Name, "in bf16") {
				require.NoError(t, c.Compare(c.Run(t, cpu.OpenWith(set, 2))), c.Name)
			}
		}
	})
}

func TestBF16GivesTheSameBitsOnAnyThreads(t *testing.T) {
	batched := func(a *conformance.Arena) plan.Op {
		const m, n, k = 130, 301, 260
		return plan.BatchMatMul{C: a.Out(2 * m * n), A: a.In(2 * m * k), B: a.In(2 * k * n), Batch: 2, M: m, N: n, K: k, TransA: true, Precision: plan.BF16}
	}
	c := conformance.Case{Tolerance: 2e-5, Build: batched}
	eachBF16(t, func(t *testing.T, set *simd.Set) {
		if set.BF16[0] == simd.PortableBF16 {
			return
		}
		alone := c.Run(t, cpu.OpenWith(set, 1))
		require.NoError(t, c.Compare(alone))
		for _, threads := range []int{2, 7, 64} {
			require.True(t, slices.EqualFunc(alone, c.Run(t, cpu.OpenWith(set, threads)), sameBits), threads)
		}
	})
}

func TestEachKindOfBF16RoundsLikeTheDefinition(t *testing.T) {
	const stride = 37
	random := rand.New(rand.NewPCG(1, 2))
	src := make([]float32, simd.StepDepth*stride)
	for i := range src {
		// These masks and patterns make ties, denormal numbers, infinities and NaNs common.
		keep := []uint32{math.MaxUint32, 0xffff8000, 0x807fffff}[random.IntN(3)]
		set := []uint32{0, 0, 0, 0x7f800000, 0x7f7f0000}[random.IntN(5)]
		src[i] = math.Float32frombits(random.Uint32()&keep | set)
	}
	tiles := func(loops *simd.BF16) (words []uint32) {
		for _, pairs := range []simd.PairsFunc{loops.Along, loops.Down, loops.AlongTransposed, loops.DownTransposed} {
			tile := make([]float32, simd.TileWords)
			pairs(tile, src, stride)
			for _, pair := range tile {
				words = append(words, math.Float32bits(pair))
			}
		}
		return words
	}
	eachBF16(t, func(t *testing.T, set *simd.Set) { require.Equal(t, tiles(simd.PortableBF16), tiles(set.BF16[0])) })
}

func TestEachKindOfBF16IsPartOfTheArithmetic(t *testing.T) {
	eachBF16(t, func(t *testing.T, set *simd.Set) {
		device := cpu.OpenWith(set, 1)
		for precision, suffix := range map[plan.Precision]string{plan.Float32: "", plan.BF16: ", " + set.BF16[0].Name} {
			one := plan.Buffer{Len: 1}
			product := plan.MatMul{C: one, A: one, B: one, M: 1, N: 1, K: 1, Precision: precision}
			program, err := device.Load(&plan.Plan{Size: 1, Stages: [][]plan.Op{{product}}})
			require.NoError(t, err)
			require.Equal(t, device.Arithmetic()+suffix, program.(plan.Selective).Arithmetic())
		}
	})
}
