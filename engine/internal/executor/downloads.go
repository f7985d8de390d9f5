package executor

import (
	"slices"
	"time"

	"github.com/trainer/trainer/internal/plan"
)

// A GPU starts to copy a batch's results as soon as it has them. The status is asked for after
// them, so the host's one wait for the status covers them all.

// batchResults lists the buffers that the host takes after every batch.
func (e *Executor) batchResults() []plan.Buffer {
	results := slices.Clone(e.memory.rowGradients)
	if !e.Fused {
		results = append(results, e.memory.lastBucket)
	}
	return slices.DeleteFunc(results, func(b plan.Buffer) bool { return b.Len == 0 })
}

// startDownloads has a GPU copy some buffers once it has run the stages so far. Nothing may write
// to them until the host has waited for them, or for the status.
func (e *Executor) startDownloads(buffers ...plan.Buffer) error {
	if e.overlapping == nil {
		return nil
	}
	for _, b := range buffers {
		if err := e.overlapping.StartDownload(b); err != nil {
			return err
		}
		e.downloading[b] = true
	}
	return nil
}

// download returns the values of a buffer, whether or not its copy has been started.
func (e *Executor) download(b plan.Buffer) ([]float32, error) {
	if b.Len == 0 {
		return nil, nil // A model may have nothing but tables.
	}
	defer spend(&e.Computing, time.Now())
	if e.downloading[b] {
		e.downloading[b] = false
		return e.overlapping.FinishDownload(b)
	}
	return e.program.Download(b)
}
