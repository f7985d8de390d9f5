// Package conformance checks a device against the ops' references, over one table of
// cases. Every buffer lies between guards, outputs start as NaN, and a NaN that the
// reference does not also produce fails.
//
// Each file of cases adds its own to the table, by calling register from init.
package conformance

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/kernels"
)

// A Case builds some ops and their inputs.
type Case struct {
	// Name starts with one word for the kernel, which the doctor command shows for a failure.
	Name string
	// Tolerance is relative to max(1, |expected|). Zero demands the same bits.
	Tolerance float64
	// Aligned starts every buffer at a multiple of 16 bytes, where a GPU moves four values at once.
	Aligned bool
	// Build makes the case's one op. A case of several sets BuildOps instead, and they run in
	// order. Either is called more than once, and must build the same each time.
	Build    func(*Arena) plan.Op
	BuildOps func(*Arena) []plan.Op
}

// families holds the functions that make the cases.
var families []func() []Case

func register(makers ...func() []Case) { families = append(families, makers...) }

// Cases is the table that every device must pass.
func Cases() []Case {
	var cases []Case
	for _, family := range families {
		cases = append(cases, family()...)
	}
	return cases
}

func (c Case) build() (*Arena, []plan.Op) {
	a := newArena()
	a.aligned = c.Aligned
	if c.BuildOps != nil {
		return a, c.BuildOps(a)
	}
	return a, []plan.Op{c.Build(a)}
}

// Compute returns the whole arena after the device has run the case.
func (c Case) Compute(device kernels.Device) (values []float32, err error) {
	a, ops := c.build()
	program, err := device.Load(&plan.Plan{Size: len(a.values), Stages: [][]plan.Op{ops}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, program.Close()) }()
	all := plan.Buffer{Len: len(a.values)}
	if err := plan.Write(program, all, a.values); err != nil {
		return nil, err
	}
	if err := program.Run(0, &a.args); err != nil {
		return nil, err
	}
	values, err = program.Download(all)
	return slices.Clone(values), err
}

// Compare returns the first way in which got departs from the reference.
func (c Case) Compare(got []float32) error {
	a, ops := c.build()
	plan.RunReference(ops, a.values, &a.args)
	written := covered(len(got), outputs(ops))
	integer := covered(len(got), a.integers)
	for i, want := range a.values {
		gotBits, wantBits := math.Float32bits(got[i]), math.Float32bits(want)
		same := gotBits == wantBits
		switch {
		case !written[i] && !same:
			return fmt.Errorf("value %d is outside the outputs, but changed from %g (%#x) to %g (%#x)",
				i, want, wantBits, got[i], gotBits)
		case written[i] && fromGuard(got[i]):
			return fmt.Errorf("value %d was left unwritten, or computed from a guard", i)
		case integer[i] && !same:
			return fmt.Errorf("value %d is the integer %d, want %d", i, int32(gotBits), int32(wantBits))
		case !same && !near(float64(got[i]), float64(want), c.Tolerance):
			return fmt.Errorf("value %d is %g, want %g within %g", i, got[i], want, c.Tolerance)
		}
	}
	return nil
}

// outputs lists the ranges that the ops must write. They must write nothing else.
func outputs(ops []plan.Op) []plan.Buffer {
	var ranges []plan.Buffer
	for _, op := range ops {
		if o, ok := op.(plan.CopyRows); ok { // it leaves the words between its rows alone
			for r := range o.Rows {
				ranges = append(ranges, plan.Buffer{Offset: o.Out.Offset + r*o.OutStride, Len: o.Cols})
			}
			continue
		}
		for _, operand := range op.Operands() {
			if operand.Written {
				ranges = append(ranges, operand.Buffer)
			}
		}
	}
	return ranges
}

// covered tells, for each word of an arena of that size, whether it lies in one of the buffers.
func covered(size int, buffers []plan.Buffer) []bool {
	inside := make([]bool, size)
	for _, b := range buffers {
		for i := range b.Len {
			inside[b.Offset+i] = true
		}
	}
	return inside
}

func near(got, want, tolerance float64) bool {
	if math.IsNaN(want) {
		return math.IsNaN(got)
	}
	return tolerance > 0 && !math.IsInf(want, 0) && math.Abs(got-want) <= tolerance*max(1, math.Abs(want))
}

// A T is a *testing.T. The doctor command uses this package, and must not link that one.
type T interface {
	Helper()
	Fatal(...any)
}

// A Parent is a *testing.T as the parent of subtests.
type Parent[Sub T] interface {
	Run(name string, test func(Sub)) bool
}

// Run is Compute for a test.
func (c Case) Run(t T, device kernels.Device) []float32 {
	t.Helper()
	values, err := c.Compute(device)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

// Test runs every case on the device.
func Test[Sub T](t Parent[Sub], device kernels.Device) {
	for _, c := range Cases() {
		t.Run(c.Name, func(t Sub) {
			if err := c.Compare(c.Run(t, device)); err != nil {
				t.Fatal(err)
			}
		})
	}
}
