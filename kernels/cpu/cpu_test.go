package cpu_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/device/conformance"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/testprocess"
	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cpu"
)

func TestConformance(t *testing.T) {
	testprocess.NotForRaces(t)
	for _, set := range simd.Sets {
		t.Run(set.Name, func(t *testing.T) { conformance.Test(t, cpu.OpenWith(set, 2)) })
	}
}

func sameBits(a, b float32) bool {
	return math.Float32bits(a) == math.Float32bits(b) || a != a && b != b
}

func TestOneArithmeticGivesTheSameBitsOnAnyThreads(t *testing.T) {
	for _, c := range conformance.Cases() {
		first := map[string][]float32{}
		for _, set := range simd.Sets {
			for _, threads := range []int{1, 2, 7} {
				device := &arithmeticNoter{Device: cpu.OpenWith(set, threads)}
				got := c.Run(t, device)
				if first[device.noted] == nil {
					first[device.noted] = got
				}
				require.True(t, slices.EqualFunc(first[device.noted], got, sameBits), "%s on %s", c.Name, device.Name())
			}
		}
	}
}

// An arithmeticNoter is a device that notes the arithmetic of the program that it loads.
type arithmeticNoter struct {
	kernels.Device
	noted string
}

func (d *arithmeticNoter) Load(p *plan.Plan) (plan.Program, error) {
	program, err := d.Device.Load(p)
	if err == nil {
		d.noted = program.(plan.Selective).Arithmetic()
	}
	return program, err
}

func TestLoadRefusesABadPlan(t *testing.T) {
	b := plan.Buffer{Offset: 0, Len: 8}
	_, err := cpu.Open(1).Load(&plan.Plan{Size: 8, Stages: [][]plan.Op{{plan.MatMul{C: b, A: b, B: b, M: 3, N: 3, K: 3}}}})
	require.ErrorContains(t, err, "needs 9 values")
	_, err = cpu.Open(1).Load(&plan.Plan{Size: 1 << 48})
	require.ErrorContains(t, err, "too big for memory")
}

func ExampleOpen() {
	device := cpu.Open(2) // hand it to engine.Job.Device
	fmt.Println(device.Name()[:3])
	// Output: cpu
}

func TestSkippingZerosChangesNoBit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, set := range simd.Sets {
		if set.SparseCols == 0 {
			continue
		}
		dense := *set
		dense.SparseCols = 0
		for range 150 {
			o := plan.MatMul{
				M: 1 + random.IntN(100), N: 20 + random.IntN(1<<random.IntN(11)), K: 10 + random.IntN(1<<random.IntN(11)),
				TransA: random.IntN(2) == 0, TransB: random.IntN(2) == 0, Activation: []plan.Func{"", plan.ReLU, plan.Tanh}[random.IntN(3)],
			}
			values, density := make([]float32, o.M*o.K), []float32{0, 0.05, 0.2, 0.55}[random.IntN(4)]
			for i := range values {
				if random.Float32() < density || i/o.K == 1 { // one row has no zeros
					values[i] = random.Float32() - 0.5
				}
			}
			c := conformance.Case{Build: func(a *conformance.Arena) plan.Op {
				o.C, o.A, o.B, o.Bias = a.Out(o.M*o.N), a.Values(values...), a.In(o.K*o.N), a.In(o.N)
				return o
			}}
			threads := 1 + random.IntN(5)
			require.True(t, slices.EqualFunc(c.Run(t, cpu.OpenWith(&dense, 1)), c.Run(t, cpu.OpenWith(set, threads)), sameBits), "%s: %+v", set.Name, o)
		}
	}
}

func TestRunningAllocatesNothing(t *testing.T) {
	for _, c := range conformance.Cases() {
		device := &allocationCounter{Device: cpu.Open(1)}
		c.Run(t, device)
		require.Zero(t, device.allocations, c.Name)
	}
}

// An allocationCounter is a device whose programs count what running a stage allocates.
type allocationCounter struct {
	kernels.Device
	allocations float64
}

func (d *allocationCounter) Load(p *plan.Plan) (plan.Program, error) {
	program, err := d.Device.Load(p)
	return countedProgram{program, d}, err
}

type countedProgram struct {
	plan.Program
	counter *allocationCounter
}

func (p countedProgram) Run(stage int, args *plan.Args) (err error) {
	p.counter.allocations = testing.AllocsPerRun(2, func() { err = p.Program.Run(stage, args) })
	return err
}

func TestLabelsGiveTheBitsOfOneHotTargets(t *testing.T) {
	const rows, classes = 3, 5
	results := func(fill func(*conformance.Arena, *plan.CrossEntropy)) []float32 {
		o := plan.CrossEntropy{Rows: rows, Classes: classes, LogFloor: float32(math.Inf(-1)), Scale: 0.3}
		c := conformance.Case{Build: func(a *conformance.Arena) plan.Op {
			o.Losses, o.Grad, o.Logits = a.Out(rows), a.Out(rows*classes), a.Uniform(rows*classes, -5, 5)
			fill(a, &o)
			return o
		}}
		arena := c.Run(t, cpu.Open(1))
		return slices.Concat(o.Losses.In(arena), o.Grad.In(arena))
	}
	labels := results(func(a *conformance.Arena, o *plan.CrossEntropy) { o.Labels = a.Ints(4, 0, 2) })
	oneHot := results(func(a *conformance.Arena, o *plan.CrossEntropy) {
		o.Targets = a.Values(0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0)
	})
	require.True(t, slices.EqualFunc(labels, oneHot, sameBits), "%v and %v", labels, oneHot)
}

func TestASharedLoopCoversEachValueOnce(t *testing.T) {
	for _, threads := range []int{1, 2, 7} {
		program, err := cpu.Open(threads).Load(&plan.Plan{Size: 1, Stages: [][]plan.Op{nil}})
		require.NoError(t, err)
		require.NoError(t, program.Run(0, &plan.Args{}))
		for _, n := range []int{0, 1, 17, 40_001, 300_007} {
			visits := make([]int, n)
			program.(plan.Threaded).Share(n, func(from, to int) {
				for i := from; i < to; i++ {
					visits[i]++
				}
			})
			require.True(t, slices.Equal(slices.Repeat([]int{1}, n), visits), "%d values on %d threads", n, threads)
		}
	}
}
