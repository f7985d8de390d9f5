// Package ps drives a protocol.Shard over gRPC.
package ps

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/trainer/trainer/dist/internal/pb"
	"github.com/trainer/trainer/dist/internal/protocol"
	"github.com/trainer/trainer/dist/internal/transport"
	"github.com/trainer/trainer/internal/memory"
)

type server struct {
	pb.UnimplementedParameterServerServer
	log      *slog.Logger
	counted  func(sessions int)
	pool     protocol.Pool
	finished chan error

	mu       sync.Mutex
	shard    *protocol.Shard
	sessions map[protocol.Conn]session
	lastConn protocol.Conn
}

type session struct {
	outbox *transport.Outbox
	from   net.Addr
}

// Serve runs a shard on the listener until its job ends or ctx does. It tells
// counted how many sessions there are, whenever that changes.
func Serve(ctx context.Context, listener net.Listener, config protocol.ShardConfig, security *tls.Config, log *slog.Logger, counted func(int)) (protocol.Stats, error) {
	s := &server{log: log, counted: counted, finished: make(chan error, 1), sessions: map[protocol.Conn]session{}}
	config.Pool = &s.pool
	config.Fits = func(bytes int) error { return memory.Check("its share of the model", bytes) }
	s.shard = protocol.NewShard(config)

	rpc := transport.NewServer(security)
	pb.RegisterParameterServerServer(rpc, s)
	stopped := make(chan error, 1)
	go func() { stopped <- rpc.Serve(listener) }()
	err := s.wait(ctx, stopped)
	if ctx.Err() == nil {
		// Give the last replies a moment to leave.
		defer time.AfterFunc(200*time.Millisecond, rpc.Stop).Stop()
		rpc.GracefulStop()
	}
	rpc.Stop()
	var stats protocol.Stats
	s.with(func() { stats = s.shard.Stats() })
	return stats, err
}

func (s *server) wait(ctx context.Context, stopped <-chan error) error {
	ticker := time.NewTicker(protocol.TickEvery)
	defer ticker.Stop()
	for last, interrupt := time.Now(), ctx.Done(); ; {
		select {
		case <-ticker.C:
			elapsed := time.Since(last)
			last = last.Add(elapsed)
			s.with(func() { s.shard.Tick(elapsed) })
		case err := <-s.finished:
			if errors.Is(err, protocol.ErrInterrupted) {
				return context.Cause(ctx)
			}
			return err
		case err := <-stopped:
			return err
		case <-interrupt:
			interrupt = nil
			s.with(s.shard.Interrupt)
		}
	}
}

// with calls into the shard, and queues what it then has to say.
func (s *server) with(call func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call()
	for _, out := range s.shard.Outputs() {
		to := s.sessions[out.To]
		if out.Refusal != "" {
			s.log.Warn("refused a node", "from", to.from, "reason", out.Refusal)
		}
		// Heartbeats must not pile up behind a peer that is not reading.
		if to.outbox.Len() == 0 || proto.Size(out.Frame) > 0 {
			to.outbox.Put(out.Message)
		}
		if out.Close {
			to.outbox.Close()
		}
	}
	if done, err := s.shard.Finished(); done {
		select {
		case s.finished <- err:
		default:
		}
	}
}

func (s *server) Session(stream pb.ParameterServer_SessionServer) error {
	me := session{outbox: transport.NewOutbox()}
	if p, ok := peer.FromContext(stream.Context()); ok {
		me.from = p.Addr
	}
	var conn protocol.Conn
	s.with(func() {
		s.lastConn++
		conn = s.lastConn
		s.sessions[conn] = me
		s.shard.Open(conn)
		s.counted(len(s.sessions))
	})
	// Returning from here ends the stream, and with it the reader.
	go s.read(conn, stream, me.outbox)
	me.outbox.Drain(stream.Context(), stream)
	return nil
}

func (s *server) read(conn protocol.Conn, stream transport.Stream, outbox *transport.Outbox) {
	admit := func(f *pb.Frame) (ok bool) {
		s.with(func() { ok = s.shard.Admit(conn, f) })
		return ok
	}
	for {
		// A peer that asks without reading would otherwise pin ever more weights.
		outbox.WaitEmpty()
		m, err := transport.Receive(stream, &s.pool, admit, func() {})
		if err != nil {
			break
		}
		s.with(func() { s.shard.Receive(conn, m) })
	}
	outbox.Close()
	s.with(func() {
		s.shard.Closed(conn)
		delete(s.sessions, conn)
		s.counted(len(s.sessions))
	})
}
