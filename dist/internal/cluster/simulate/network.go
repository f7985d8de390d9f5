package main

import (
	"slices"
	"sort"
)

// goodput is the share of an Ethernet link's bits that are TCP's payload.
const goodput = 1448.0 / 1514

// A network is the simulated clock, and the messages that are under way.
type network struct {
	now    float64
	delay  float64 // This is one way.
	events []event // The next one is last.
	busy   []*stream
}

type event struct {
	at  float64
	run func()
}

// A port is one direction of a host's link. Its busy streams share it equally.
type port struct {
	bytesPerSecond float64
	streams        int
}

// A link joins a host to the switch.
type link struct{ out, in port }

// newLink takes zero for a link so fast that it limits nothing.
func newLink(megabits float64) *link {
	const unlimited = 1e7
	if megabits == 0 {
		megabits = unlimited
	}
	each := port{bytesPerSecond: megabits * 1e6 / 8 * goodput}
	return &link{out: each, in: each}
}

// A stream carries messages one way, in order.
type stream struct {
	from, to *port
	queue    []transfer
}

type transfer struct {
	bytes  float64 // This many have yet to leave.
	arrive func()
}

func (s *stream) bytesPerSecond() float64 {
	return min(s.from.bytesPerSecond/float64(s.from.streams), s.to.bytesPerSecond/float64(s.to.streams))
}

// at schedules an event. Those of one time run in the order in which they were scheduled.
func (n *network) at(time float64, run func()) {
	place := sort.Search(len(n.events), func(i int) bool { return n.events[i].at <= time })
	n.events = slices.Insert(n.events, place, event{at: time, run: run})
}

func (n *network) send(s *stream, bytes float64, arrive func()) {
	if len(s.queue) == 0 && bytes == 0 {
		n.at(n.now+n.delay, arrive)
		return
	}
	if len(s.queue) == 0 {
		s.from.streams++
		s.to.streams++
		n.busy = append(n.busy, s)
	}
	s.queue = append(s.queue, transfer{bytes: bytes, arrive: arrive})
}

// advance runs the next event, or else moves on to the end of the next transfer. Some event
// must be scheduled.
func (n *network) advance() {
	next := n.events[len(n.events)-1]
	if next.at > n.now {
		n.transferUntil(next.at)
		return
	}
	n.events = n.events[:len(n.events)-1]
	next.run()
}

// transferUntil moves the clock to that time, or to when a message has left if that is sooner.
func (n *network) transferUntil(time float64) {
	for _, s := range n.busy {
		time = min(time, n.now+s.queue[0].bytes/s.bytesPerSecond())
	}
	for _, s := range n.busy {
		s.queue[0].bytes -= (time - n.now) * s.bytesPerSecond()
	}
	n.now = time

	n.busy = slices.DeleteFunc(n.busy, func(s *stream) bool {
		// Less than a byte is only an error of rounding.
		for len(s.queue) > 0 && s.queue[0].bytes < 1 {
			n.at(n.now+n.delay, s.queue[0].arrive)
			s.queue = s.queue[1:]
		}
		if len(s.queue) > 0 {
			return false
		}
		s.from.streams--
		s.to.streams--
		return true
	})
}
