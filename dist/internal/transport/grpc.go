package transport

import (
	"context"
	"crypto/tls"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"

	"github.com/trainer/trainer/dist/internal/pb"
)

const (
	maxMessage = chunkBytes + 1<<10
	// window is fixed, because gRPC's estimator costs a round trip of pings. It
	// also bounds what a peer can make us buffer.
	window = 8 << 20
	// ioBuffer takes a small model's gradient in one system call.
	ioBuffer = 512 << 10

	// gRPC pings no more often than every 10 s.
	pingEvery   = 10 * time.Second
	pingTimeout = 10 * time.Second
	dialTimeout = 5 * time.Second
)

func security(config *tls.Config) credentials.TransportCredentials {
	if config == nil {
		return unpaced(insecure.NewCredentials())
	}
	return unpaced(credentials.NewTLS(config))
}

// NewServer returns a gRPC server for sessions. A nil config means no TLS.
func NewServer(config *tls.Config, more ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(more,
		grpc.Creds(security(config)), grpc.ForceServerCodecV2(chunkCodec), experimental.BufferPool(frames),
		grpc.MaxRecvMsgSize(maxMessage), grpc.MaxConcurrentStreams(16), grpc.MaxHeaderListSize(16<<10),
		grpc.ConnectionTimeout(dialTimeout),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.ReadBufferSize(ioBuffer), grpc.WriteBufferSize(ioBuffer),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingEvery, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingEvery / 2, PermitWithoutStream: true}),
	)...)
}

// Dial makes one attempt to open a session, which lasts until ctx ends. Each has
// its own connection, so neither gRPC's backoff nor its cache of names delays a
// node's return.
func Dial(ctx context.Context, address string, config *tls.Config) (grpc.ClientStream, error) {
	conn, err := Connect(ctx, address, config)
	if err != nil {
		return nil, err
	}
	return pb.NewParameterServerClient(conn).Session(ctx)
}

// Connect returns a connection that is made by its first call, and closed when
// ctx ends. Proxy variables are ignored.
func Connect(ctx context.Context, address string, config *tls.Config) (grpc.ClientConnInterface, error) {
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(security(config)), grpc.WithNoProxy(), grpc.WithDisableRetry(), experimental.WithBufferPool(frames),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(chunkCodec), grpc.MaxCallRecvMsgSize(maxMessage)),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithReadBufferSize(ioBuffer), grpc.WithWriteBufferSize(ioBuffer),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingEvery, Timeout: pingTimeout}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: dialTimeout}),
	)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, nil
}
