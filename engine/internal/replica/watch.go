package replica

import (
	"fmt"
	"time"

	"github.com/trainer/trainer/internal/floats"
	"github.com/trainer/trainer/internal/job"
)

// Reading the loss drains a GPU's queue, so the host runs ahead between looks. It
// must still look often, to notice divergence and so that an interruption is prompt.
const (
	lookEvery = 20 * time.Millisecond
	maxAhead  = 512 // batches
)

// A watch holds what the host last saw of the device's status.
type watch struct {
	loss float32
	err  error // once set, it stays

	batch, perStep  int64
	unseen, allowed int // batches
	due             time.Time
}

// ran notes a batch, and reports whether it is time to look.
func (w *watch) ran(batch int64) bool {
	w.batch = batch
	if w.unseen++; w.unseen < w.allowed {
		return false
	}
	now := time.Now()
	if w.allowed /= 2; now.Before(w.due) {
		w.allowed = min(maxAhead, 4*max(1, w.allowed))
	}
	w.due = now.Add(lookEvery)
	return true
}

// CountSteps gives the batches in a step, for messages.
func (r *Replica) CountSteps(replicas int) { r.watch.perStep = int64(replicas) }

// Loss waits for the last batch and returns its loss. If that finds an error, or a
// number that is not finite, the next Compute or Values returns it.
func (r *Replica) Loss() float32 {
	w := &r.watch
	if w.unseen == 0 || w.err != nil {
		return w.loss
	}
	defer spend(&r.Computing, time.Now())
	var status []float32
	if status, w.err = r.program.Download(r.status); w.err != nil {
		return w.loss
	}
	w.loss, w.unseen = status[0], 0
	if step := w.batch/max(1, w.perStep) + 1; !floats.Finite(w.loss) {
		w.err = fmt.Errorf("%w: the loss is %v by step %d; try a lower learning rate", job.ErrDiverged, w.loss, step)
	} else if status[1] != 0 {
		w.err = fmt.Errorf("%w: by step %d an update had made a weight infinite or NaN; try a lower learning rate", job.ErrDiverged, step)
	}
	return w.loss
}
