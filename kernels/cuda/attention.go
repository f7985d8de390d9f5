//go:build gpu

package cuda

import (
	"errors"
	"fmt"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(binder.attention) }

// These are as in device/patch.cuh and device/attention.cuh.
const (
	patchSide         = 32
	patchThreads      = 64
	querySummaryWords = 4
)

// attention has a block for each 32 places of each head, and each 32 or 64 values of their vectors.
func (b binder) attention(o plan.Attention) error {
	values := min(roundUp(o.Size, patchSide), 2*patchSide)
	blocks := o.Batch * o.Heads * ceilDiv(o.Length, patchSide) * ceilDiv(o.Size, values)
	launch := func(kernel string, buffers ...any) error {
		args := append(buffers, o.X, o.Length, o.Heads, o.Size, o.Scale(), o.Causal)
		return b.launch(fmt.Sprint(kernel, "_", values), blocks, patchThreads, args...)
	}
	if !o.Backward() {
		return launch("attention", o.Y)
	}
	summaries := b.scratch(partialResult, querySummaryWords*o.Batch*o.Heads*o.Length)
	return errors.Join(
		launch("attention_query_grad", o.XGrad, summaries, o.Y),
		launch("attention_key_grad", o.XGrad, summaries, o.Y))
}
