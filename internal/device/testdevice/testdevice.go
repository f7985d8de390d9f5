// Package testdevice has devices that measure a job's memory and time.
package testdevice

import (
	"errors"

	"github.com/trainer/trainer/internal/plan"
)

// ErrMeasured ends the job that a Ruler has measured.
var ErrMeasured = errors.New("the plan has been measured")

// A Ruler notes the size of a plan's arena, and refuses to run it.
type Ruler struct{ Bytes int }

func (*Ruler) Name() string       { return "cpu (ruler)" }
func (*Ruler) Arithmetic() string { return "none" }
func (*Ruler) Close() error       { return nil }

func (r *Ruler) Load(p *plan.Plan) (plan.Program, error) {
	r.Bytes = 4 * p.Size
	return nil, ErrMeasured
}
