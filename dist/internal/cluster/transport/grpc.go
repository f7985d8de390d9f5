package transport

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
)

const (
	// maxMessage is a chunk and its header. No other frame is as large.
	maxMessage = chunkBytes + 1<<10
	// window is HTTP/2's flow-control window. It is fixed, because gRPC's estimator costs
	// a round trip of pings. It also bounds what a peer can make us buffer.
	window = 8 << 20
	// readBuffer can take a small model's gradient in one system call.
	readBuffer = 512 << 10
	// writeBuffer is smaller, so that the peer reads the start of a vector while the rest is being copied.
	// With half of this, the extra system calls cost an AMD EPYC more than that gains.
	writeBuffer = 128 << 10

	// gRPC pings no more often than every 10 s.
	pingEvery = 10 * time.Second
	// pingTimeout can be short, because a node that is wrongly taken for dead only joins again.
	pingTimeout = 10 * time.Second
	// graphPingTimeout must outlast a loaded machine's stalls, because a graph's run fails instead.
	graphPingTimeout = time.Minute
	// dialTimeout bounds connecting and the handshake. Looking a name up is not part
	// of it, since a resolver waits as long for a silent server before it tries the next.
	dialTimeout = 5 * time.Second
)

// NewServer returns a gRPC server for sessions. A nil config means no TLS.
func NewServer(config *tls.Config, log *slog.Logger) *grpc.Server {
	return grpc.NewServer(serverOptions(config, log, pingTimeout)...)
}

// NewGraphServer is NewServer for the tasks that run graphs.
func NewGraphServer(config *tls.Config, log *slog.Logger, more ...grpc.ServerOption) *grpc.Server {
	options := slices.Concat(more, serverOptions(config, log, graphPingTimeout))
	return grpc.NewServer(options...)
}

func serverOptions(config *tls.Config, log *slog.Logger, pingTimeout time.Duration) []grpc.ServerOption {
	handshaker := newHandshaker(config)
	handshaker.failures = &failureLog{log: log}
	return []grpc.ServerOption{
		grpc.Creds(handshaker),
		grpc.ForceServerCodecV2(chunkCodec),
		experimental.BufferPool(receiveBuffers),
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.MaxConcurrentStreams(16),
		grpc.MaxHeaderListSize(16 << 10),
		grpc.ConnectionTimeout(dialTimeout),
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(window),
		grpc.ReadBufferSize(readBuffer),
		grpc.WriteBufferSize(writeBuffer),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingEvery, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingEvery / 2, PermitWithoutStream: true}),
	}
}

// Dial makes one attempt to open a session, which lasts until ctx ends. Each has
// its own connection, so neither gRPC's backoff nor its cache of names delays a
// node's return. Unless it is nil, onBytes is called whenever bytes leave or arrive.
//
// An error may be a *net.DNSError, or match ErrUntrusted or ErrNoGreeting.
func Dial(
	ctx context.Context, address string, config *tls.Config, onBytes func(sent, received int),
) (grpc.ClientStream, error) {
	handshaker := newHandshaker(config)
	handshaker.watcher = &dialWatcher{onBytes: onBytes}
	conn, err := connect(ctx, address, handshaker, pingTimeout)
	if err != nil {
		return nil, err
	}
	stream, err := pb.NewParameterServerClient(conn).Session(ctx)
	if err != nil {
		return nil, handshaker.watcher.explain(err)
	}
	return stream, nil
}

// ConnectToTask returns a connection to a task that runs graphs. It is made by its
// first call, and closed when ctx ends.
func ConnectToTask(ctx context.Context, address string, config *tls.Config) (grpc.ClientConnInterface, error) {
	return connect(ctx, address, newHandshaker(config), graphPingTimeout)
}

// connect returns a connection for large messages, which is closed when ctx ends.
func connect(
	ctx context.Context, address string, handshaker handshaker, pingTimeout time.Duration,
) (grpc.ClientConnInterface, error) {
	addresses, err := lookUp(ctx, address)
	if err != nil {
		return nil, err
	}
	conn, err := newClient(address, handshaker, addresses.Scheme(),
		grpc.WithResolvers(addresses),
		grpc.WithDisableRetry(),
		experimental.WithBufferPool(receiveBuffers),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(chunkCodec), grpc.MaxCallRecvMsgSize(maxMessage)),
		grpc.WithStaticStreamWindowSize(window),
		grpc.WithStaticConnWindowSize(window),
		grpc.WithReadBufferSize(readBuffer),
		grpc.WithWriteBufferSize(writeBuffer),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingEvery, Timeout: pingTimeout}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: dialTimeout}),
	)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, nil
}

// NewPlainClient returns a connection for small calls, which is made by the first
// of them. It looks the name up each time that it connects.
func NewPlainClient(address string, config *tls.Config, retry backoff.Config) (*grpc.ClientConn, error) {
	params := grpc.ConnectParams{Backoff: retry, MinConnectTimeout: time.Minute}
	return newClient(address, newHandshaker(config), "passthrough", grpc.WithConnectParams(params))
}

// newClient ignores proxy variables. scheme names the resolver of the address.
func newClient(
	address string, handshaker handshaker, scheme string, options ...grpc.DialOption,
) (*grpc.ClientConn, error) {
	// gRPC reads its target as a URL, in which an IPv6 zone's percent sign needs escaping.
	target := scheme + ":///" + url.PathEscape(address)
	options = append(options,
		grpc.WithTransportCredentials(handshaker),
		grpc.WithNoProxy(),
		grpc.WithAuthority(authority(address)),
	)
	return grpc.NewClient(target, options...)
}
