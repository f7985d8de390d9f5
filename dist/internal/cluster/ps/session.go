package ps

import (
	"net"

	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/dist/internal/cluster/protocol"
	"github.com/trainer/trainer/dist/internal/cluster/transport"
)

// A session is one node's stream. The RPC's goroutine writes to it, and another reads.
type session struct {
	conn   protocol.Conn
	from   net.Addr
	outbox *transport.Outbox
	member *member // It is nil until the shard has accepted the hello.
}

// Session is the RPC through which a node takes part in the job.
func (s *server) Session(stream pb.ParameterServer_SessionServer) error {
	session := &session{outbox: transport.NewOutbox()}
	if caller, ok := peer.FromContext(stream.Context()); ok {
		session.from = caller.Addr
	}
	s.withShard(func() {
		s.lastConn++
		session.conn = s.lastConn
		s.sessions[session.conn] = session
		s.shard.Open(session.conn)
	})
	go s.read(session, stream)
	session.outbox.Drain(stream.Context(), stream)
	// Returning from here ends the stream, and with it the reader.
	return nil
}

// read gives the shard a session's messages until the stream ends.
func (s *server) read(session *session, stream transport.Stream) {
	admit := func(frame *pb.Frame) (ok bool) {
		s.withShard(func() { ok = s.shard.Admit(session.conn, frame) })
		return ok
	}
	for {
		// A peer that asks without reading would otherwise pin ever more weights in memory.
		session.outbox.WaitEmpty()
		message, err := transport.Receive(stream, &s.pool, admit)
		if err != nil {
			break
		}
		s.withShard(func() { s.receive(session, message) })
	}

	session.outbox.Close()
	s.withShard(func() {
		if session.member != nil {
			s.roster.leave(session.member)
		}
		s.shard.Closed(session.conn)
		delete(s.sessions, session.conn)
	})
}

// receive passes a message to the shard, and keeps the roster up to date.
func (s *server) receive(session *session, message protocol.Message) {
	s.shard.Receive(session.conn, message)
	if session.member == nil && s.shard.Accepted(session.conn) {
		session.member = s.roster.join(message.Hello, session.from)
	}
	if session.member != nil {
		s.roster.heard(session.member, message.Push)
	}
	if message.Init != nil {
		s.roster.restart(s.shard.Stats().Step)
	}
}

// queue puts a message of the shard's in its session's outbox.
func (s *server) queue(output protocol.Output) {
	session := s.sessions[output.To]
	if output.Refusal != "" {
		s.config.Log.Warn("refused a node", "from", session.from, "reason", output.Refusal)
	}
	// Heartbeats, which are empty, must not pile up behind a peer that is not reading.
	if session.outbox.Len() == 0 || proto.Size(output.Frame) > 0 {
		session.outbox.Put(output.Message)
	}
	if output.Close {
		session.outbox.Close()
	}
}
