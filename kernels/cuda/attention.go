//go:build gpu

package cuda

import (
	"errors"

	"github.com/trainer/trainer/internal/plan"
)

func init() { register(binder.attention) }

// attention has a block for each place of each head.
func (b binder) attention(o plan.Attention) error {
	blocks := o.Batch * o.Heads * o.Length
	threads := threadsFor(max(o.Length, o.Size))
	launch := func(kernel string, buffers ...any) error {
		return b.launch(kernel, blocks, threads, append(buffers, o.X, o.Length, o.Heads, o.Size, o.Scale(), o.Causal)...)
	}
	if !o.Backward() {
		return launch("attention", o.Y)
	}
	const queryBytes = 12 // Query in device/attention.cuh
	queries, err := b.alloc("the gradient of attention", queryBytes*blocks)
	if err != nil {
		return err
	}
	return errors.Join(
		launch("attention_query_grad", o.XGrad, queries, o.Y),
		launch("attention_key_grad", o.XGrad, queries, o.Y))
}
