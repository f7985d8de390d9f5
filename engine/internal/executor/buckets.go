package executor

import (
	"slices"

	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/training/compress"
)

// The backward pass finishes the last layer's gradient first, and that lies at the end of
// the flat vector. So a worker cuts the pass into stages, and sends the part of the gradient
// that each one finishes while the next one runs.

const (
	// minBucketLen keeps a small model in one piece. Each further bucket makes the host
	// wait for a copy from a GPU once more.
	minBucketLen = 1 << 18
	maxBuckets   = 8
)

// A bucket is a range of the gradient, and the stage that finishes it.
type bucket struct {
	stage  int
	first  int // This is its index in the gradient.
	values plan.Buffer
}

// addBuckets adds a stage for each early bucket, and returns the ops that are left.
func (e *Executor) addBuckets(unit *compile.Unit, ops []plan.Op) []plan.Op {
	gradient := e.memory.gradient
	// The ops from i on write nothing of the gradient from unfinished[i] on.
	unfinished := make([]int, len(ops)+1)
	for i, op := range slices.Backward(ops) {
		unfinished[i] = max(unfinished[i+1], endOfWrites(op, gradient))
	}

	least := max(minBucketLen, gradient.Len/maxBuckets)
	firstOp := 0
	to := gradient.Len
	for i := range ops {
		// A bucket must not cut a block that is compressed together.
		from := (unfinished[i] + compress.Block - 1) / compress.Block * compress.Block
		if from == 0 || to-from < least {
			continue
		}
		stage := unit.Stage(ops[firstOp:i]...)
		e.stages.buckets = append(e.stages.buckets, bucket{stage: stage, first: from, values: part(gradient, from, to)})
		firstOp = i
		to = from
	}
	e.memory.lastBucket = part(gradient, 0, to)
	return ops[firstOp:]
}

// endOfWrites returns how far into a buffer an op writes, or zero if it does not.
func endOfWrites(op plan.Op, b plan.Buffer) int {
	end := 0
	for _, operand := range op.Operands() {
		inside := operand.Offset >= b.Offset && operand.Offset < b.Offset+b.Len
		if operand.Written && operand.Len > 0 && inside {
			end = max(end, operand.Offset+operand.Len-b.Offset)
		}
	}
	return end
}

// EarlyBuckets returns the number of buckets that are finished before the last. It is zero
// unless the executor Overlaps, and the model is large.
func (e *Executor) EarlyBuckets() int { return len(e.stages.buckets) }

// RunBucket runs a batch until one more bucket is finished. It returns the bucket's index in
// the gradient, and its values. Call it for each early bucket in order, and then call Run.
func (e *Executor) RunBucket(batch int64, i int) (first int, values []float32, err error) {
	if err := e.supply(batch); err != nil {
		return 0, nil, err
	}
	b := e.stages.buckets[i]
	switch {
	case e.overlapping == nil:
		err = e.runStage(b.stage)
	case i == 0:
		err = e.begin(batch)
	}
	if err != nil {
		return 0, nil, err
	}
	values, err = e.download(b.values)
	return b.first, values, err
}

// begin gives a GPU all the stages of a batch. It then goes on computing while each bucket is
// copied and sent.
func (e *Executor) begin(batch int64) error {
	for _, b := range e.stages.buckets {
		if err := e.runStage(b.stage); err != nil {
			return err
		}
		if err := e.startDownloads(b.values); err != nil {
			return err
		}
	}
	e.begun = true
	return e.compute(batch)
}

// Gradient returns that of the last batch or unit, without its early buckets. It is valid
// until the next one is run.
func (e *Executor) Gradient() ([]float32, error) { return e.download(e.memory.lastBucket) }
