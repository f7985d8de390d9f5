// Package conformance checks a device against the reference, over one table of
// cases. Every buffer lies between guards, outputs start as NaN, and a NaN that
// the reference does not also produce fails.
package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/reference"
	"github.com/trainer/trainer/kernels"
)

// A Case builds one op and its inputs.
type Case struct {
	Name string
	// Tolerance is relative to max(1, |expected|). Zero demands the same bits.
	Tolerance float64
	Build     func(*Arena) plan.Op
}

// An Arena is the memory and arguments of one case.
type Arena struct {
	values []float32
	rand   *rand.Rand
	args   plan.Args
}

// guard is a NaN, so reading one spoils a result, with a payload that no
// arithmetic on other values produces.
var guard = math.Float32frombits(0x7fc0beef)

// Values adds a buffer that holds the given values, at no particular alignment.
func (a *Arena) Values(values ...float32) plan.Buffer {
	a.values = append(a.values, slices.Repeat([]float32{guard}, 32+a.rand.IntN(8))...)
	b := plan.Buffer{Offset: len(a.values), Len: len(values)}
	a.values = append(append(a.values, values...), slices.Repeat([]float32{guard}, 32)...)
	return b
}

// Out adds a buffer that an op must fill.
func (a *Arena) Out(n int) plan.Buffer { return a.Values(slices.Repeat([]float32{guard}, n)...) }

// Uniform adds a buffer of random values between low and high.
func (a *Arena) Uniform(n int, low, high float32) plan.Buffer {
	values := make([]float32, n)
	for i := range values {
		values[i] = low + (high-low)*a.rand.Float32()
	}
	return a.Values(values...)
}

// In adds a buffer of random values between -1 and 1.
func (a *Arena) In(n int) plan.Buffer { return a.Uniform(n, -1, 1) }

// For adds a buffer that suits an operand.
func (a *Arena) For(o plan.Operand) plan.Buffer {
	if o.Written {
		return a.Out(o.Need)
	}
	return a.In(o.Need)
}

func (c Case) build() (*Arena, plan.Op) {
	a := &Arena{rand: rand.New(rand.NewPCG(1, 2))}
	return a, c.Build(a)
}

// Run returns the whole arena after the device has run the case.
func (c Case) Run(t *testing.T, device kernels.Device) []float32 {
	t.Helper()
	a, op := c.build()
	program, err := device.Load(&plan.Plan{Size: len(a.values), Stages: [][]plan.Op{{op}}})
	require.NoError(t, err)
	defer func() { require.NoError(t, program.Close()) }()
	all := plan.Buffer{Len: len(a.values)}
	require.NoError(t, plan.Write(program, all, a.values))
	require.NoError(t, program.Run(0, &a.args))
	got, err := program.Download(all)
	require.NoError(t, err)
	return slices.Clone(got)
}

// Compare returns the first way in which got departs from the reference.
func (c Case) Compare(got []float32) error {
	a, op := c.build()
	reference.Run([]plan.Op{op}, a.values, &a.args)
	written := make([]bool, len(got))
	for _, o := range op.Operands() {
		for i := range o.Len {
			written[o.Offset+i] = written[o.Offset+i] || o.Written
		}
	}
	for i, want := range a.values {
		same := math.Float32bits(got[i]) == math.Float32bits(want)
		switch {
		case !written[i] && !same:
			return fmt.Errorf("value %d is outside the outputs, but changed from %g to %g", i, want, got[i])
		case written[i] && math.Float32bits(got[i]) == math.Float32bits(guard):
			return fmt.Errorf("value %d was left unwritten, or computed from a guard", i)
		case !same && !near(float64(got[i]), float64(want), c.Tolerance):
			return fmt.Errorf("value %d is %g, want %g within %g", i, got[i], want, c.Tolerance)
		}
	}
	return nil
}

func near(got, want, tolerance float64) bool {
	if math.IsNaN(want) {
		return math.IsNaN(got)
	}
	return tolerance > 0 && !math.IsInf(want, 0) && math.Abs(got-want) <= tolerance*max(1, math.Abs(want))
}

// Test runs every case on the device.
func Test(t *testing.T, device kernels.Device) {
	for _, c := range Cases() {
		t.Run(c.Name, func(t *testing.T) { require.NoError(t, c.Compare(c.Run(t, device))) })
	}
}
