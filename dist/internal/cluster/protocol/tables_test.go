package protocol

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training"
)

func specWithTable(rows, width int) training.Spec {
	return training.Spec{
		Weights: 3, Rule: optim.SGD, Schedule: optim.Constant, LearningRate: 1, Steps: 100, Sync: true, Replicas: 1,
		Tables: []training.Table{{Table: graph.Table{Name: "t", Rows: rows, Width: width}, Rate: 1}},
	}
}

// newTableBench has a chief that holds batch 0 of a job with a table.
func newTableBench(rows, width int) *bench {
	b := newEmptyBench(specWithTable(rows, width))
	b.say(stranger, b.hello(pb.Role_ROLE_CHIEF))
	b.say(stranger, &pb.Frame{Init: &pb.Init{Run: "run", Job: encodeSpec(b.spec)}}, 1, 2, 3)
	b.say(stranger, &pb.Frame{Ready: true, Cut: &pb.At{Step: never}})
	return b
}

func rowsFrame(kind pb.Rows_Kind, counts ...int32) *pb.Frame {
	return &pb.Frame{Rows: &pb.Rows{Kind: kind, Counts: counts}}
}

func idsThen(ids []int32, values ...float32) []float32 { return append(floats.Words(ids), values...) }

func TestImpossibleRequestsForRowsAreRefused(t *testing.T) {
	const pull, gradient, load = pb.Rows_KIND_PULL, pb.Rows_KIND_GRADIENT, pb.Rows_KIND_LOAD
	for name, c := range map[string]struct {
		frame   *pb.Frame
		payload []float32
	}{
		"an id past the end":       {rowsFrame(pull, 1), idsThen([]int32{10})},
		"a negative id":            {rowsFrame(gradient, 1), idsThen([]int32{-1}, 1)},
		"a repeated id":            {rowsFrame(gradient, 2), idsThen([]int32{3, 3}, 1, 1)},
		"too few values":           {rowsFrame(gradient, 2), idsThen([]int32{3, 4}, 1)},
		"no payload":               {rowsFrame(pull, 1), nil},
		"no counts":                {rowsFrame(pull), nil},
		"a negative count":         {rowsFrame(pull, -1), []float32{0}},
		"an answer":                {rowsFrame(pb.Rows_KIND_PULLED, 1), []float32{0}},
		"an unknown kind":          {rowsFrame(99, 1), []float32{}},
		"a NaN to start with":      {rowsFrame(load, 1), idsThen([]int32{1}, float32(math.NaN()))},
		"a page with no snapshot":  {rowsFrame(pb.Rows_KIND_FETCH), nil},
		"rows from the future":     {&pb.Frame{Rows: &pb.Rows{Kind: pull, Counts: []int32{1}, Step: 1}}, idsThen([]int32{1})},
		"a gradient without these": {push(0), []float32{1, 1, 1}},
	} {
		b := newTableBench(10, 1)
		require.NotEmpty(t, b.say(stranger, c.frame, c.payload...).Refusal, name)
		require.Zero(t, b.generation.store.Step(), name)
	}
}

func TestAShardThatIsTooSmallSaysHowManyAreNeeded(t *testing.T) {
	b := newEmptyBench(specWithTable(1000, 9))
	b.config.Fits = func(bytes int) error {
		if bytes > 20_500 {
			return errors.New("too big")
		}
		return nil
	}
	// A row takes 40 bytes, and as much again during a checkpoint.
	want := "too big; with this much memory on each, the job needs 4 ps, not 1"
	require.Equal(t, want, b.say(stranger, b.hello(pb.Role_ROLE_CHIEF)).Refusal)
}

func TestAShardThatLosesItsRoomFailsTheJobBeforeItRunsOut(t *testing.T) {
	b := newTableBench(10, 1)
	b.config.Fits = func(int) error { return errors.New("too big") }
	b.say(stranger, rowsFrame(pb.Rows_KIND_GRADIENT, 1), idsThen([]int32{3}, 1)...)
	status := b.say(stranger, push(0), 1, 1, 1).Status
	require.Equal(t, "ps 0 has no room for more rows, so give the job more machines: too big", status.Reason)
}
