package executor

import (
	"errors"
	"fmt"
	"time"

	"github.com/trainer/trainer/engine/internal/feed"
	"github.com/trainer/trainer/internal/support/memory"
)

// Prefetch puts the next batch on the device early. It guesses the number from the gap
// between the last two. It is for time that would be spent waiting for the network.
func (e *Executor) Prefetch() {
	if e.steady {
		// If that batch does come, Run meets any error again.
		_ = e.supply(e.monitor.batch + e.gap)
	}
}

// overlapUploads lets each batch that the host reads cross to a GPU while the one before is computed.
func (e *Executor) overlapUploads() error {
	if e.overlapping == nil || e.table != nil {
		return nil
	}
	for _, field := range e.memory.fields {
		err := e.overlapping.DoubleBuffer(field)
		if errors.Is(err, memory.ErrTooBig) {
			e.Fallbacks = append(e.Fallbacks, fmt.Errorf("the GPU waits for each batch, which is slower: %w", err))
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// supply makes the device ready to compute a batch.
func (e *Executor) supply(batch int64) error {
	if batch == e.loaded {
		return nil
	}
	defer spend(&e.Feeding, time.Now())
	e.loaded = noBatch
	e.args.Noise = e.order.Noise(batch)
	var err error
	if e.table != nil {
		err = e.gather(batch)
	} else {
		err = e.upload(batch)
	}
	if err == nil {
		e.loaded = batch
	}
	return err
}

// gather has the device copy a batch from its table. A GPU does that as it computes.
func (e *Executor) gather(batch int64) error {
	e.order.Rows(batch, e.args.Rows)
	if e.queued {
		return nil
	}
	return e.program.Run(e.stages.gather, &e.args)
}

// upload reads a batch on the host, checks it, and sends it to the device.
func (e *Executor) upload(batch int64) error {
	for i, buffer := range e.memory.fields {
		words, err := e.program.Host(buffer)
		if err != nil {
			return err
		}
		e.host[i] = words
	}
	if err := e.reader.Read(batch, e.host); err != nil {
		return err
	}
	e.augmenter.Apply(e.args.Noise, e.host)
	example := func(place int) int {
		e.order.Rows(batch, e.args.Rows)
		return int(e.args.Rows[place])
	}
	for i, buffer := range e.memory.fields {
		if err := feed.CheckRange(e.Data.Fields[i], e.limits[i], e.host[i], example); err != nil {
			return fmt.Errorf("training %w", err)
		}
		if err := e.program.Upload(buffer); err != nil {
			return err
		}
	}
	if e.steady && len(e.Model.Tables) > 0 {
		e.reader.Start(batch + e.gap) // Finding the rows leaves the other cores free.
	}
	return e.tables.Find(e.program, e.host)
}
