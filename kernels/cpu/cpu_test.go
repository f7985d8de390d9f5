package cpu_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/conformance"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cpu"
)

var devices = map[string]func(threads int) kernels.Device{"best": cpu.Open, "portable": cpu.OpenPortable}

func TestConformance(t *testing.T) {
	for name, open := range devices {
		t.Run(name, func(t *testing.T) { conformance.Test(t, open(2)) })
	}
}

func TestThreadCountChangesNoBit(t *testing.T) {
	sameBits := func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) || a != a && b != b }
	for name, open := range devices {
		for _, c := range conformance.Cases() {
			one := c.Run(t, open(1))
			for _, threads := range []int{2, 7} {
				require.True(t, slices.EqualFunc(one, c.Run(t, open(threads)), sameBits), "%s, %s, %d threads", name, c.Name, threads)
			}
		}
	}
}

func TestLoadRefusesABadPlan(t *testing.T) {
	b := plan.Buffer{Offset: 0, Len: 8}
	_, err := cpu.Open(1).Load(&plan.Plan{Size: 8, Stages: [][]plan.Op{{plan.MatMul{C: b, A: b, B: b, M: 3, N: 3, K: 3}}}})
	require.ErrorContains(t, err, "needs 9 values")
	_, err = cpu.Open(1).Load(&plan.Plan{Size: 1 << 48})
	require.ErrorContains(t, err, "too big for memory")
}

func BenchmarkMatMul(b *testing.B) {
	for _, o := range []plan.MatMul{
		{M: 128, N: 100, K: 784}, {M: 784, N: 100, K: 128, TransA: true},
		{M: 256, N: 1024, K: 1024}, {M: 1024, N: 1024, K: 256, TransA: true}, {M: 256, N: 1024, K: 1024, TransB: true},
	} {
		for _, threads := range []int{1, 2} {
			b.Run(fmt.Sprintf("%dx%dx%d,%v,%v/threads=%d", o.M, o.N, o.K, o.TransA, o.TransB, threads), func(b *testing.B) {
				o.A = plan.Buffer{Len: o.M * o.K}
				o.B = plan.Buffer{Offset: o.A.Len, Len: o.K * o.N}
				o.C = plan.Buffer{Offset: o.A.Len + o.B.Len, Len: o.M * o.N}
				all := plan.Buffer{Len: o.C.Offset + o.C.Len}
				program, err := cpu.Open(threads).Load(&plan.Plan{Size: all.Len, Stages: [][]plan.Op{{o}}})
				require.NoError(b, err)
				require.NoError(b, plan.Write(program, all, slices.Repeat([]float32{0.5}, all.Len)))
				for args := new(plan.Args); b.Loop(); {
					_ = program.Run(0, args)
				}
				b.ReportMetric(2*float64(o.M*o.N*o.K*b.N)/b.Elapsed().Seconds()/1e9, "GFLOP/s")
			})
		}
	}
}

func ExampleOpen() {
	device := cpu.Open(2) // hand it to engine.Job.Device
	fmt.Println(device.Name()[:3])
	// Output: cpu
}

// The same rows of A are multiplied among zeros, which are skipped, and among ones.
func TestSkippingZerosChangesNoBit(t *testing.T) {
	const m, n, k, shared = 40, 100, 500, 4
	results := map[float32][]float32{}
	for _, filler := range []float32{0, 1} {
		var o plan.MatMul
		arena := conformance.Case{Build: func(a *conformance.Arena) plan.Op {
			values := slices.Repeat([]float32{filler}, m*k)
			for i := range shared * k {
				values[i] = float32(i%3) / float32(i+1)
			}
			o = plan.MatMul{C: a.Out(m * n), A: a.Values(values...), B: a.In(k * n), Bias: a.In(n), M: m, N: n, K: k, Activation: plan.ReLU}
			return o
		}}.Run(t, cpu.Open(2))
		results[filler] = o.C.In(arena)[:shared*n]
	}
	require.Equal(t, results[1], results[0])
}
