// Package ps drives a protocol.Shard over gRPC, and shows operators how it is doing.
package ps

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/dist/internal/cluster/protocol"
	"github.com/trainer/trainer/dist/internal/cluster/transport"
	"github.com/trainer/trainer/dist/internal/cluster/version"
	"github.com/trainer/trainer/internal/support/memory"
	"github.com/trainer/trainer/internal/training/store"
)

// ReleasedMessage is logged once the job has succeeded. A server that dies after it
// need not be restarted.
const ReleasedMessage = "released: the chief has written the job's outputs"

// lastRepliesTime is how long a server that has finished gives its last replies to leave.
const lastRepliesTime = 200 * time.Millisecond

// A Config is what a server needs besides its listener.
type Config struct {
	// Shard lacks Pool, Fits and Threads, which Serve fills in.
	Shard protocol.ShardConfig
	TLS   *tls.Config // It is nil for no TLS.
	Log   *slog.Logger
	// Counted, if set, is called at every tick with the server's load.
	Counted func(Load)
	// Metrics, if set, gets the server's collector.
	Metrics prometheus.Registerer
	// GivenUp, if set, makes a server that only tells nodes that their job has failed.
	GivenUp *pb.GiveUpRequest
}

// A Load is how much a server has to handle.
type Load struct {
	Sessions int
	Local    int // The number of those sessions that run over loopback.
	Weights  int // The number in this shard.
	Sync     bool
}

type server struct {
	pb.UnimplementedParameterServerServer
	config   Config
	health   *health.Server
	pool     store.Pool
	finished chan error // It gets the shard's result when the server should exit.

	// mu guards the rest. Take it through withShard.
	mu            sync.Mutex
	shard         *protocol.Shard
	sessions      map[protocol.Conn]*session
	lastConn      protocol.Conn
	roster        roster
	releaseLogged bool
}

// Serve runs a shard on the listener until its job ends or ctx does.
func Serve(ctx context.Context, listener net.Listener, config Config) (protocol.Stats, error) {
	s := newServer(config)
	if config.Metrics != nil {
		config.Metrics.MustRegister(prometheus.CollectorFunc(s.collect))
	}
	rpc := transport.NewServer(config.TLS, config.Log)
	pb.RegisterParameterServerServer(rpc, s)
	grpc_health_v1.RegisterHealthServer(rpc, s.health)

	rpcStopped := make(chan error, 1)
	go func() { rpcStopped <- rpc.Serve(listener) }()
	err := s.run(ctx, rpcStopped)
	if ctx.Err() == nil {
		deadline := time.AfterFunc(lastRepliesTime, rpc.Stop)
		rpc.GracefulStop()
		deadline.Stop()
	}
	rpc.Stop()

	var stats protocol.Stats
	s.withShard(func() { stats = s.shard.Stats() })
	return stats, err
}

func newServer(config Config) *server {
	s := &server{
		config:   config,
		health:   health.NewServer(),
		finished: make(chan error, 1),
		sessions: map[protocol.Conn]*session{},
	}
	s.health.SetServingStatus(pb.ParameterServer_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)

	config.Shard.Pool = &s.pool
	config.Shard.Threads = goroutines{}
	config.Shard.Fits = func(bytes int) error { return memory.Check("its share of the model", bytes) }
	s.shard = protocol.NewShard(config.Shard)
	if config.GivenUp != nil {
		s.shard.GiveUp(config.GivenUp)
	}
	s.reportLoad()
	return s
}

// run ticks the shard until it has finished. The end of ctx only interrupts the shard,
// which then finishes in its own time.
func (s *server) run(ctx context.Context, rpcStopped <-chan error) error {
	ticker := time.NewTicker(protocol.TickEvery)
	defer ticker.Stop()
	tickedAt := time.Now()
	interrupt := ctx.Done()
	for {
		select {
		case <-ticker.C:
			now := time.Now()
			s.withShard(func() { s.tick(now.Sub(tickedAt)) })
			tickedAt = now
		case <-interrupt:
			interrupt = nil
			s.withShard(s.shard.Interrupt)
		case err := <-s.finished:
			if errors.Is(err, protocol.ErrInterrupted) {
				return context.Cause(ctx)
			}
			return err
		case err := <-rpcStopped:
			return err
		}
	}
}

func (s *server) tick(elapsed time.Duration) {
	s.shard.Tick(elapsed)
	s.reportLoad()
	s.roster.tick(elapsed, s.shard.Stats().Step)
	if !s.shard.Serving() {
		s.health.Shutdown()
	}
}

func (s *server) reportLoad() {
	if s.config.Counted == nil {
		return
	}
	load := Load{Sessions: len(s.sessions)}
	load.Weights, load.Sync = s.shard.Holds()
	for _, session := range s.sessions {
		if from, ok := session.from.(*net.TCPAddr); ok && from.IP.IsLoopback() {
			load.Local++
		}
	}
	s.config.Counted(load)
}

// withShard runs call under the lock, and then queues what the shard has to send.
func (s *server) withShard(call func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call()

	// A launcher must be able to read this before any node can act on the release.
	if s.shard.Released() && !s.releaseLogged {
		s.releaseLogged = true
		s.config.Log.Info(ReleasedMessage)
	}
	for _, output := range s.shard.Outputs() {
		s.queue(output)
	}
	if finished, err := s.shard.Finished(); finished {
		select {
		case s.finished <- err:
		default: // An earlier call has said so.
		}
	}
}

// Describe is the RPC behind the status and doctor commands.
func (s *server) Describe(context.Context, *pb.DescribeRequest) (*pb.Description, error) {
	return s.describe(), nil
}

func (s *server) describe() *pb.Description {
	var description *pb.Description
	s.withShard(func() {
		description = s.shard.Describe()
		s.roster.describe(description)
	})
	description.Build = version.Name()
	return description
}

// GiveUp is the RPC by which a launcher fails the job.
func (s *server) GiveUp(_ context.Context, request *pb.GiveUpRequest) (*pb.GiveUpResponse, error) {
	response := new(pb.GiveUpResponse)
	s.withShard(func() { response.Accepted = s.shard.GiveUp(request) })
	return response, nil
}
