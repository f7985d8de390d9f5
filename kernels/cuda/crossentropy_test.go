//go:build gpu

package cuda

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// compiledLoss returns the ops that the compiler makes of a loss over ten classes, and its gradient.
func compiledLoss(kind graph.Kind, rows int) []plan.Op {
	const classes = 10
	size := 0
	reserve := func(n int) plan.Buffer {
		size += n
		return plan.Buffer{Offset: size - n, Len: n}
	}
	logits := graph.Placeholder(graph.Float32, []int{rows, classes})
	wanted := graph.Placeholder(graph.Float32, []int{rows, classes})
	if kind == graph.LabelCrossEntropy {
		wanted = graph.Placeholder(graph.Int32, []int{rows})
	}
	return kind.Row().Kernel(graph.Call{
		Node:   new(graph.Builder).Node(graph.Op{Kind: kind}, logits, wanted),
		Inputs: []plan.Buffer{reserve(logits.Len()), reserve(wanted.Len())},
		Out:    reserve(1),
		Second: reserve(logits.Len()),
		Temp:   reserve,
	})
}

func TestASmallLossIsOneLaunch(t *testing.T) {
	for _, kind := range []graph.Kind{graph.CrossEntropy, graph.LabelCrossEntropy} {
		require.Len(t, withLossMeans(compiledLoss(kind, maxThreads)), 1, kind)
		large := compiledLoss(kind, maxThreads+1)
		require.Equal(t, large, withLossMeans(large), kind)
	}
}

func TestALossTakesOnlyItsOwnMean(t *testing.T) {
	ops := compiledLoss(graph.CrossEntropy, 8)
	sum := ops[1].(plan.Reduce)
	sum.Scale = 1
	require.Equal(t, []plan.Op{sum}, withLossMeans([]plan.Op{ops[0], sum})[1:])
}
