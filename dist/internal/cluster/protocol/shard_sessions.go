package protocol

import (
	"errors"
	"slices"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/store"
)

// helloTime is how long a session may stay open without saying who it is.
const helloTime = 30 * time.Second

// A Conn identifies a session. The driver never reuses one.
type Conn int64

// An Output is a message to send. If Close is set the session then ends, and the
// shard has already forgotten it.
type Output struct {
	To Conn
	Message
	Close bool
}

// A peer is a shard's side of its stream to one node.
type peer struct {
	conn   Conn
	hello  *pb.Hello      // It is nil until the shard has accepted the node.
	spec   training.Spec  // The job in the hello.
	share  training.Share // This shard's, in that job.
	next   Message        // The message that is being put together for the node.
	sentAt time.Duration  // When the last message was sent, or else when the session opened.

	// These belong to a generation.
	holder        leaseHolder
	awaitedStep   int64 // In sync mode, the step whose weights the node waits for, or 0.
	sentStep      int64 // The step of the last weights that the node was sent, or noStep.
	hasFinalState bool  // An evaluator has said that it has fetched that.
	tables        peerTables

	// These are only for a chief.
	missedHold time.Duration // How long ps 0 last held a cut for it in vain.
	frozen     *store.Vector // The frozen values that it has sent for its next Init.
}

func (p *peer) accepted() bool { return p.hello != nil }

func (p *peer) isEvaluator() bool { return p.hello.GetRole() == pb.Role_ROLE_EVALUATOR }

func (p *peer) awaitsFinalState() bool { return p.isEvaluator() && !p.hasFinalState }

// showsInStatus reports whether other nodes are told when this one comes or goes.
func (p *peer) showsInStatus() bool { return p.hello.GetRole() != pb.Role_ROLE_WORKER }

// nextFrame returns the frame that the node gets next. All replies to one event share
// it, which keeps a step to a single round trip.
func (p *peer) nextFrame() *pb.Frame {
	if p.next.Frame == nil {
		p.next.Frame = new(pb.Frame)
	}
	return p.next.Frame
}

// nextFrameWith is nextFrame for a part that brings vectors. A frame has room for one
// such part. The message takes over the vectors.
func (s *Shard) nextFrameWith(p *peer, payload ...*store.Vector) *pb.Frame {
	if p.next.Payload != nil {
		s.flush(p)
	}
	p.next.Payload = payload
	return p.nextFrame()
}

// flush queues the node's next message, if it has one.
func (s *Shard) flush(p *peer) {
	if p.next.Frame == nil {
		return
	}
	s.outputs = append(s.outputs, Output{To: p.conn, Message: p.next})
	p.next = Message{}
	p.sentAt = s.now
}

// Open starts a session.
func (s *Shard) Open(conn Conn) {
	s.peers = append(s.peers, &peer{conn: conn, sentAt: s.now, sentStep: noStep})
}

// peer returns nil if the session has ended.
func (s *Shard) peer(conn Conn) *peer {
	for _, p := range s.peers {
		if p.conn == conn {
			return p
		}
	}
	return nil
}

// Accepted reports whether the session is open, and its hello was good.
func (s *Shard) Accepted(conn Conn) bool {
	p := s.peer(conn)
	return p != nil && p.accepted()
}

func (s *Shard) hasAcceptedPeer() bool { return slices.ContainsFunc(s.peers, (*peer).accepted) }

// tickSessions sends heartbeats, and ends the sessions that have not said hello in time.
func (s *Shard) tickSessions() {
	for _, p := range slices.Clone(s.peers) {
		silentFor := s.now - p.sentAt
		switch {
		case !p.accepted() && silentFor > helloTime:
			s.refuse(p, errors.New("no hello"))
		case p.accepted() && silentFor >= heartbeatEvery:
			p.nextFrame() // An empty frame is a heartbeat.
		}
	}
}

// Closed says that a session broke.
func (s *Shard) Closed(conn Conn) {
	p := s.peer(conn)
	if p == nil {
		return
	}
	if p.accepted() {
		s.expectRedial()
	}
	s.removePeer(p)
}

// refuse ends a session, and tells the node why.
func (s *Shard) refuse(p *peer, why error) {
	last := &pb.Frame{Refusal: why.Error(), NewestVersion: NewestVersion}
	if _, isOtherJob := errors.AsType[otherJobError](why); isOtherJob {
		last.DataDescription = s.generation.dataDescription
	}
	s.endSession(p, last)
}

func (s *Shard) endSession(p *peer, last *pb.Frame) {
	s.outputs = append(s.outputs, Output{To: p.conn, Message: Message{Frame: last}, Close: true})
	s.removePeer(p)
}

func (s *Shard) removePeer(p *peer) {
	p.next.Free()
	p.frozen.Release()
	p.tables.release()
	s.peers = slices.DeleteFunc(s.peers, func(other *peer) bool { return other == p })
	leases := s.leases()
	if leases != nil {
		leases.removeHolder(&p.holder)
	}
	if p == s.chief.peer {
		s.chief.peer = nil
		if leases != nil {
			s.moveCut(never)
		}
	}
	if p.showsInStatus() {
		s.statusChanged = true
	}
}
