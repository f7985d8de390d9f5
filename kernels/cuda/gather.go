//go:build gpu

package cuda

import "github.com/trainer/trainer/internal/plan"

func init() { register(binder.gather) }

// gather keeps the whole table on the GPU.
func (b binder) gather(o plan.Gather) error {
	if err := b.checkRoomFor(o.Table); err != nil {
		return err
	}
	pixels, err := copyToDevice(b.program, "the data", o.Table.Pixels)
	if err != nil {
		return err
	}
	labels, err := copyToDevice(b.program, "the data", o.Table.Labels)
	if err != nil {
		return err
	}
	blocks := o.Rows + 1 // The last fetches the arguments of the stage's other kernels.
	ring, err := b.addRing(o.Rows, blocks)
	if err != nil {
		return err
	}
	args := append([]any{o.X, o.Y, pixels, labels, o.Rows, o.Table.Width, o.Table.Classes}, ring...)
	return b.launch("gather", blocks, threadsFor(quadsOf(o.Table.Width)), args...)
}
