package testdevice

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/trainer/trainer/internal/plan"
)

// Report returns a table of the median step, with a row for each kind of op.
func (p *Profiler) Report() string {
	kinds := map[string]timing{"between the stages": median(p.host)}
	for _, timed := range p.ops {
		kind := describe(timed.op)
		kinds[kind] = kinds[kind].plus(median(timed.runs))
	}
	slowestFirst := func(a, b string) int { return cmp.Compare(kinds[b].total, kinds[a].total) }

	var report strings.Builder
	var step timing
	for _, kind := range slices.SortedFunc(maps.Keys(kinds), slowestFirst) {
		step = step.plus(kinds[kind])
		report.WriteString(p.row(kind, kinds[kind]))
	}
	return p.row("the whole step", step) + report.String()
}

func (p *Profiler) row(name string, t timing) string {
	row := fmt.Sprintf("%-44s %9.1f µs", name, t.total.Seconds()*1e6)
	if p.Threads == 0 || t.total == 0 {
		return row + "\n"
	}
	serial := t.total - t.shared
	row += fmt.Sprintf("  %5.1f%% serial", 100*serial.Seconds()/t.total.Seconds())
	if t.shared > 0 {
		row += fmt.Sprintf("  the rest %4.1f ways", t.shared.Seconds()/t.spread.Seconds())
		row += fmt.Sprintf("  in all %4.1f times as fast", t.total.Seconds()/(serial+t.spread).Seconds())
	}
	return row + "\n"
}

func (t timing) plus(other timing) timing {
	return timing{total: t.total + other.total, shared: t.shared + other.shared, spread: t.spread + other.spread}
}

// median takes that of each field by itself.
func median(runs []timing) timing {
	if len(runs) == 0 {
		return timing{}
	}
	middle := func(field func(timing) time.Duration) time.Duration {
		var values []time.Duration
		for _, run := range runs {
			values = append(values, field(run))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return timing{
		total:  middle(func(t timing) time.Duration { return t.total }),
		shared: middle(func(t timing) time.Duration { return t.shared }),
		spread: middle(func(t timing) time.Duration { return t.spread }),
	}
}

func describe(op plan.Op) string {
	switch o := op.(type) {
	case plan.MatMul:
		return fmt.Sprintf("MatMul %dx%dx%d %v %v", o.M, o.N, o.K, o.TransA, o.TransB)
	case plan.Conv:
		return fmt.Sprintf("Conv pass %d, %d to %d of %dx%d", o.Pass, o.C, o.F, o.H, o.W)
	case plan.Map:
		return fmt.Sprintf("Map %s of %d", o.Func, o.Out.Len)
	case plan.Reduce:
		return fmt.Sprintf("Reduce %dx%dx%d", o.Outer, o.N, o.Inner)
	}
	return reflect.TypeOf(op).Name()
}
