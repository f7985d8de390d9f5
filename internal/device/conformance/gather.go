package conformance

import (
	"fmt"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(gathers) }

func gathers() []Case {
	return []Case{gather(1, 1, 2), gather(7, 13, 3), gather(131, 785, 10), gather(3, 5, 300), gather(2, 1100, 2), gatherAndDrop()}
}

// gatherAndDrop has a GPU's gather fetch the arguments that the next kernel reads.
func gatherAndDrop() Case {
	build := func(a *Arena) []plan.Op {
		a.args.Noise = a.rand.Uint64()
		batch := gather(7, 13, 3).Build(a).(plan.Gather)
		return []plan.Op{batch, plan.Dropout{Out: a.Out(batch.X.Len), X: batch.X, Rate: 0.5}}
	}
	return Case{Name: "gather before a dropout", BuildOps: build}
}

func gather(rows, width, classes int) Case {
	const examples = 50
	build := func(a *Arena) plan.Op {
		table := &plan.Table{Width: width, Classes: classes}
		for range examples * width {
			table.Pixels = append(table.Pixels, uint8(a.rand.IntN(256)))
		}
		for range examples {
			table.Labels = append(table.Labels, a.rand.Int32N(int32(classes)))
		}
		for i := range rows {
			a.args.Rows = append(a.args.Rows, int32(examples-1-i*7%examples))
		}
		return plan.Gather{X: a.Out(rows * width), Y: a.Out(rows * classes), Table: table, Rows: rows}
	}
	return Case{Name: fmt.Sprint("gather", []int{rows, width, classes}), Build: build}
}
