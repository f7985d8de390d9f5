//go:build gpu

package cuda

import "gorgonia.org/cu"

// A queue is a stream, with what the host knows of its progress. So the host never asks the
// driver to wait for work that an earlier wait has shown to be done.
type queue struct {
	stream  cu.Stream
	marks   int64 // This many marks have been put on the stream.
	reached int64 // The stream is known to have passed this many of them.
}

// A mark is a place in a queue, for which the host or another queue can wait. Until it is
// first put somewhere, there is nothing to wait for.
type mark struct {
	event  cu.Event
	queue  *queue
	number int64
}

// openQueue makes a queue for the life of the program.
func (p *program) openQueue() (*queue, error) {
	stream, err := cu.MakeStream(cu.NonBlocking)
	if err != nil {
		return nil, failed("creating a stream", err)
	}
	q := &queue{stream: stream}
	p.queues = append(p.queues, q)
	return q, nil
}

// newMark makes a mark on that queue, for the life of the program.
func (p *program) newMark(q *queue) (*mark, error) {
	event, err := cu.MakeEvent(cu.DisableTiming)
	if err != nil {
		return nil, failed("creating an event", err)
	}
	p.events = append(p.events, event)
	return &mark{event: event, queue: q}, nil
}

// wait returns when the GPU has done all the work in the queue.
func (q *queue) wait() error {
	if err := q.stream.Synchronize(); err != nil {
		return failed("running kernels", err)
	}
	q.marks++
	q.reached = q.marks
	return nil
}

// follow puts the mark at the end of its queue, and holds the later work of q back until it is passed.
func (q *queue) follow(m *mark) error {
	if err := m.put(); err != nil {
		return err
	}
	return failed("ordering two streams", q.stream.Wait(m.event, 0))
}

// put moves the mark to the end of its queue.
func (m *mark) put() error {
	m.queue.marks++
	m.number = m.queue.marks
	return failed("recording an event", m.event.Record(m.queue.stream))
}

// wait returns when the GPU has passed the mark. Later work may still be under way.
func (m *mark) wait() error {
	if m.number <= m.queue.reached {
		return nil
	}
	if err := m.event.Synchronize(); err != nil {
		return failed("running kernels", err)
	}
	m.notePassed()
	return nil
}

// notePassed records that the GPU has passed the mark.
func (m *mark) notePassed() { m.queue.reached = max(m.queue.reached, m.number) }
