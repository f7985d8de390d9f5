//go:build gpu

package cuda

import (
	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

func init() {
	register(binder.take)
	register(binder.takeGrad)
}

func (b binder) take(o plan.Take) error {
	rowQuads := quadsOf(o.Width)
	quads := o.Count * rowQuads
	return b.launchEach("take", quads, o.Out, o.Table, o.IDs, quads, divisorOf(rowQuads), o.Rows, o.Width)
}

// takeGrad sorts the ids, so that each row of Out finds its terms without looking at the others.
func (b binder) takeGrad(o plan.TakeGrad) error {
	sorted, err := b.sortIDs(o.IDs)
	if err != nil {
		return err
	}
	starts, err := b.alloc("an embedding's gradient", 4*(o.Rows+1))
	if err != nil {
		return err
	}
	if err := b.launchEach("take_grad_starts", o.Rows+1, starts, sorted, o.Count, o.Rows); err != nil {
		return err
	}
	rowQuads := quadsOf(o.Width)
	quads := o.Rows * rowQuads
	return b.launchEach("take_grad_sum", quads, o.Out, o.Grad, sorted, starts, quads, divisorOf(rowQuads), o.Width)
}

// sortIDs adds the launches of a merge sort, and returns where they leave the sorted keys.
func (b binder) sortIDs(ids plan.Buffer) (cu.DevicePtr, error) {
	const (
		keyBytes  = 8    // TakeKey in device/take.cuh
		sortedRun = 1024 // One block sorts this many keys by itself.
	)
	count := ids.Len
	keys, err := b.alloc("an embedding's gradient", 2*keyBytes*count)
	if err != nil {
		return 0, err
	}
	spare := keys + cu.DevicePtr(keyBytes*count)
	run := min(sortedRun, nextPowerOfTwo(count))
	if err := b.launch("take_grad_sort", ceilDiv(count, run), threadsFor(run), keys, ids, count, run); err != nil {
		return 0, err
	}
	for ; run < count; run *= 2 {
		if err := b.launchEach("take_grad_merge", count, spare, keys, count, run); err != nil {
			return 0, err
		}
		keys, spare = spare, keys
	}
	return keys, nil
}
