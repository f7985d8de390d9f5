//go:build gpu

package cuda

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/device/conformance"
	"github.com/trainer/trainer/internal/plan"
)

// A recorder is a device that notes what the programs that it loads would do.
type recorder struct {
	*device
	commands   []string // of the last program; each is a kernel's name, or cuBLAS and a precision
	arithmetic string
}

func (r *recorder) Load(source *plan.Plan) (plan.Program, error) {
	loaded, err := r.device.Load(source)
	if err != nil {
		return nil, err
	}
	p := loaded.(*program)
	r.commands, r.arithmetic = nil, p.Arithmetic()
	for _, c := range p.stages[0].commands {
		switch c := c.(type) {
		case *launch:
			r.commands = append(r.commands, c.kernel)
		case blasProduct:
			r.commands = append(r.commands, "cuBLAS "+c.precision.String())
		}
	}
	return p, nil
}

// check runs a case, and returns its results, which must be right.
func (r *recorder) check(t *testing.T, c conformance.Case) []float32 {
	got := c.Run(t, r)
	require.NoError(t, c.Compare(got), c.Name)
	return got
}

func recordOwnKernels(t *testing.T) *recorder {
	d := openGPU(t)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	d.large = math.Inf(1)
	return &recorder{device: d}
}

// recordBLAS gives cuBLAS every product that it can have, in small pieces.
func recordBLAS(t *testing.T) *recorder {
	d := openWithBLAS(t)
	d.large = 0
	d.packing = packingLimits{maxValues: 2000}
	return &recorder{device: d}
}

func casesNamed(matches func(name string) bool) []conformance.Case {
	return slices.DeleteFunc(conformance.Cases(), func(c conformance.Case) bool { return !matches(c.Name) })
}

func caseNamed(t *testing.T, name string) conformance.Case {
	cases := casesNamed(func(other string) bool { return other == name })
	require.Len(t, cases, 1)
	return cases[0]
}

// isNarrow reports whether a case has a product in less than float32.
func isNarrow(name string) bool {
	return strings.Contains(name, " in bf16") || strings.Contains(name, " in tf32")
}

// A loadOnly device stops each case before it runs.
type loadOnly struct{ *recorder }

func (l loadOnly) Load(source *plan.Plan) (plan.Program, error) {
	p, err := l.recorder.Load(source)
	if err != nil {
		return nil, err
	}
	return nil, cmp.Or(p.Close(), errRefused)
}

// Shapes choose the kernels, so a change to that choice could leave one untested.
func TestConformanceReachesEveryKernelOfProducts(t *testing.T) {
	r := recordOwnKernels(t)
	reached := map[string]bool{}
	for _, c := range conformance.Cases() {
		_, err := c.Compute(loadOnly{r})
		require.ErrorIs(t, err, errRefused)
		commands := strings.Join(r.commands, " ")
		reached[commands] = true
		reached[commands+" aligned"] = reached[commands+" aligned"] || c.Aligned
	}
	wanted := []string{
		"matmul_16x16 finish_product", "conv_16x16 finish_product", "matmul_16x16 column_sums",
		"pool_grad_by_window", "pool_grad_by_input", "pool_forward pool_grad_by_input",
	}
	for _, tile := range convKernels.tiles {
		wanted = append(wanted, convKernels.kernel(tile))
	}
	for _, tile := range matMulKernels.tiles {
		wanted = append(wanted, matMulKernels.kernel(tile)+" aligned")
	}
	for _, values := range []int{32, 64} {
		wanted = append(wanted, fmt.Sprintf("attention_%d attention_query_grad_%[1]d attention_key_grad_%[1]d aligned", values))
	}
	for _, commands := range wanted {
		assert.True(t, reached[commands], commands)
	}
}

// A worker may run the two in different stages.
func TestColumnSumsShareAProductsLaunchAndKeepTheirBits(t *testing.T) {
	r := recordOwnKernels(t)
	both := caseNamed(t, "matmul and then column sums")
	var sums plan.Buffer
	alone := both
	alone.BuildOps = func(a *conformance.Arena) []plan.Op {
		reduce := both.BuildOps(a)[1].(plan.Reduce)
		sums = reduce.Out
		return []plan.Op{reduce}
	}

	apart := r.check(t, alone)
	require.Equal(t, []string{"column_sums"}, r.commands)
	together := r.check(t, both)
	require.Len(t, r.commands, 1)
	require.Equal(t, sums.In(apart), sums.In(together))
}

// randomConvolution has any stride, dilation and padding, even so much that a window holds nothing else.
func randomConvolution(random *rand.Rand, precision plan.Precision) conformance.Case {
	upTo := func(n int) int { return 1 + random.IntN(n) }
	o := plan.Conv{Pass: plan.Pass(random.IntN(3)), F: upTo(4), Precision: precision}
	o.N, o.C = upTo(3), upTo(3)
	var sizes [2]int
	for axis := range sizes {
		o.Size[axis], o.Stride[axis], o.Dilation[axis] = upTo(4), upTo(4), upTo(3)
		o.Pad[axis], o.PadEnd[axis] = random.IntN(5), random.IntN(5)
		reach := (o.Size[axis]-1)*o.Dilation[axis] + 1
		sizes[axis] = max(1, reach-o.Pad[axis]-o.PadEnd[axis]) + random.IntN(6)
	}
	o.H, o.W = sizes[0], sizes[1]
	if o.Pass == plan.FilterGrad {
		o.Groups = upTo(o.N)
	}
	return conformance.Case{Name: fmt.Sprintf("%+v", o), Tolerance: 1e-5, Build: func(a *conformance.Arena) plan.Op {
		operands := o.Operands()
		o.X, o.Filters, o.Y = a.For(operands[0]), a.For(operands[1]), a.For(operands[2])
		return o
	}}
}

func TestRandomConvolutions(t *testing.T) {
	r := recordOwnKernels(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		r.check(t, randomConvolution(random, plan.Float32))
	}
}

func TestAWindowThatHangsTooFarOverEveryEdgeIsRefused(t *testing.T) {
	r := recordOwnKernels(t)
	for overhang, accepted := range map[int]bool{127: true, 128: false} {
		side, pad := [2]int{overhang + 1, overhang + 1}, [2]int{overhang, overhang}
		window := plan.Window{Size: side, Stride: pad, Dilation: [2]int{1, 1}, Pad: pad, PadEnd: pad}
		c := conformance.Case{Tolerance: 1e-6, Build: func(a *conformance.Arena) plan.Op {
			g := plan.Geometry{Window: window, N: 1, C: 1, H: 1, W: 1}
			return plan.Conv{Geometry: g, F: 1, X: a.In(1), Filters: a.In(g.Taps()), Y: a.Out(4)}
		}}
		if accepted {
			r.check(t, c)
			continue
		}
		_, err := c.Compute(r)
		require.ErrorContains(t, err, "window of 129 x 129")
	}
}

func TestTensorCoresThroughCuBLAS(t *testing.T) {
	r := recordBLAS(t)
	if !r.hasTensorCores {
		t.Skip("this GPU has no tensor cores for bf16 and TF32")
	}
	cases := casesNamed(isNarrow)
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 30 {
		cases = append(cases, randomConvolution(random, []plan.Precision{plan.BF16, plan.TF32}[i%2]))
	}
	mostPieces := 0
	for _, c := range cases {
		c.Tolerance *= 4 // Tensor cores truncate their sums, where other arithmetic rounds them.
		r.check(t, c)
		require.Contains(t, r.arithmetic, "on tensor cores", c.Name)
		require.NotContains(t, r.commands, "cuBLAS float32", c.Name)
		mostPieces = max(mostPieces, strings.Count(strings.Join(r.commands, " "), "pack_patches"))
	}
	require.Greater(t, mostPieces, 1)
}

func TestAnOlderGPURoundsInOurKernelsAndNotInCuBLAS(t *testing.T) {
	r := recordBLAS(t)
	r.hasTensorCores = false
	for _, c := range casesNamed(isNarrow) {
		r.check(t, c)
		require.Equal(t, r.ownArithmetic(), r.arithmetic, c.Name)
	}
}
