//go:build gpu

package cuda

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/device/conformance"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/memory"
)

// openStandIn is for tests that make the driver misbehave.
func openStandIn(t *testing.T) *device {
	d := openGPU(t)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	if !strings.Contains(d.Name(), "stand-in") {
		t.Skip("this needs the stand-in driver")
	}
	return d
}

func TestTheDriversOutOfMemoryErrorIsErrTooBig(t *testing.T) {
	d := openStandIn(t)
	t.Setenv("STANDIN_MEMORY", "1000000")
	t.Setenv("STANDIN_UNUSABLE", "999000")
	_, err := d.Load(&plan.Plan{Size: 1000})
	require.ErrorIs(t, err, memory.ErrTooBig)

	err = d.inContext(func() error {
		_, err := allocPinned(1 << 60)
		return err
	})
	require.ErrorIs(t, err, memory.ErrTooBig)
}

func TestDataIsNotKeptOnAGPUThatItWouldFill(t *testing.T) {
	d := openStandIn(t)
	table := &plan.Table{Pixels: make([]uint8, 1000), Labels: make([]int32, 1000), Width: 1, Classes: 1}
	gather := plan.Gather{X: plan.Buffer{Len: 1}, Y: plan.Buffer{Offset: 1, Len: 1}, Table: table, Rows: 1}
	t.Setenv("STANDIN_MEMORY", "1000000")
	_, err := d.Load(&plan.Plan{Size: 2, Stages: [][]plan.Op{{gather}}})
	require.ErrorIs(t, err, memory.ErrTooBig)
}

func TestOurKernelsStandInForACuBLASThatCannotStart(t *testing.T) {
	for cause, setting := range map[string][2]string{
		"starting: status 1":    {"STANDIN_CUBLAS_FAILS", "create"},
		"multiplying: status 8": {"STANDIN_CUBLAS_FAILS", "multiply"},
		"too big for memory":    {"STANDIN_MEMORY", "2000000"},
	} {
		t.Run(cause, func(t *testing.T) {
			d := openStandIn(t)
			t.Setenv(setting[0], setting[1])
			p := loadSquare(t, d, largeSide)
			all := plan.Buffer{Len: 2 * largeSide * largeSide}
			require.NoError(t, plan.Write(p, all, slices.Repeat([]float32{2}, all.Len)))
			require.NoError(t, p.Run(0, nil))
			got, err := p.Download(first)
			require.NoError(t, err)
			require.Equal(t, float32(4*largeSide), got[0])
			require.ErrorContains(t, p.Fallback(), cause)
			require.NotContains(t, p.Arithmetic(), "cuBLAS")
			require.NoError(t, p.Close())
		})
	}
}

func TestArithmeticRecordsTheVariablesThatChangeCuBLAS(t *testing.T) {
	d := openWithBLAS(t)
	for _, name := range []string{"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION"} {
		t.Setenv(name, "")
		plain := d.Arithmetic()
		t.Setenv(name, "0")
		require.Equal(t, plain, d.Arithmetic())
		t.Setenv(name, "1")
		require.Contains(t, d.Arithmetic(), name+"=1")
	}
}

func TestArithmeticShowsThatTF32IsForbidden(t *testing.T) {
	r := recordBLAS(t)
	r.hasTensorCores = true
	arithmeticIn := func(precision plan.Precision) string {
		c := conformance.Case{Build: func(a *conformance.Arena) plan.Op {
			return plan.MatMul{C: a.Out(1), A: a.In(1), B: a.In(1), M: 1, N: 1, K: 1, Precision: precision}
		}}
		_, err := c.Compute(loadOnly{r})
		require.ErrorIs(t, err, errRefused)
		return r.arithmetic
	}
	t.Setenv(tf32Variable, "")
	require.Contains(t, arithmeticIn(plan.TF32), "on tensor cores")
	t.Setenv(tf32Variable, "0")
	require.NotContains(t, arithmeticIn(plan.TF32), "on tensor cores")
	require.Contains(t, arithmeticIn(plan.BF16), "on tensor cores")
}
