package worker

import (
	"sync/atomic"
	"time"

	"github.com/trainer/trainer/internal/training"
)

// A meter measures how a node uses the network.
type meter struct {
	sent, received atomic.Int64 // The sessions' goroutines add to these.

	began  time.Time     // When the node was given its first batch.
	waited time.Duration // How long the training loop has waited for the network.
	// Weights have been arriving from one time to the other, since the last batch was given out.
	arrivingFrom, arrivedAt time.Time

	collectingSince time.Time     // It is zero unless the node is fetching the final tables.
	collecting      time.Duration // How long it last took over that.
}

// noteCollecting is told, after each event, whether the node is fetching the final tables.
func (m *meter) noteCollecting(isCollecting bool) {
	switch wasCollecting := !m.collectingSince.IsZero(); {
	case isCollecting && !wasCollecting:
		m.collectingSince = time.Now()
	case wasCollecting && !isCollecting:
		m.collecting = time.Since(m.collectingSince)
		m.collectingSince = time.Time{}
	}
}

// waitedSince counts the time from start until now.
func (m *meter) waitedSince(start time.Time) { m.waited += time.Since(start) }

// noteWeights is called when a shard's weights have come. They began to at that time.
func (m *meter) noteWeights(began time.Time) {
	if m.arrivingFrom.IsZero() || began.Before(m.arrivingFrom) {
		m.arrivingFrom = began
	}
	m.arrivedAt = time.Now()
}

// noteBatch is called when the loop gets the batch that it asked for at that time. The wait
// counts only while weights were arriving, since the rest of it was for other nodes.
func (m *meter) noteBatch(asked time.Time) {
	from := m.arrivingFrom
	if from.Before(asked) {
		from = asked
	}
	if m.arrivedAt.After(from) {
		m.waited += m.arrivedAt.Sub(from)
	}
	m.arrivingFrom = time.Time{}
	if m.began.IsZero() {
		m.began = time.Now().Add(-m.waited)
	}
}

// share returns the part of the node's time in training that it has waited.
func (m *meter) share() float32 {
	return float32(m.waited.Seconds() / max(time.Since(m.began), time.Nanosecond).Seconds())
}

func (u *updater) Traffic() training.Traffic {
	return training.Traffic{
		BytesSent:     u.meter.sent.Load(),
		BytesReceived: u.meter.received.Load(),
		Waited:        u.meter.waited,
		Collecting:    u.meter.collecting,
	}
}
