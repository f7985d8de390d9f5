package transport

import (
	"context"
	"crypto/tls"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/trainer/trainer/dist/internal/cluster/tlsfiles"
)

// A handshaker sets up each new connection. It poses as gRPC's credentials, because those
// are where gRPC shows the connection at both ends. It uses the newest TLS files each time.
type handshaker struct {
	// These are embedded only for their description of the protocol.
	credentials.TransportCredentials

	config   *tls.Config  // It is nil for no TLS.
	failures *failureLog  // Only a server has this.
	watcher  *dialWatcher // Only a call of Dial has this.
}

func newHandshaker(config *tls.Config) handshaker {
	return handshaker{TransportCredentials: credentialsFor(config), config: config}
}

func credentialsFor(config *tls.Config) credentials.TransportCredentials {
	if config == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(config)
}

func (h handshaker) currentCredentials() credentials.TransportCredentials {
	return credentialsFor(tlsfiles.Current(h.config))
}

func (h handshaker) Clone() credentials.TransportCredentials { return h }

func (h handshaker) ClientHandshake(
	ctx context.Context, authority string, conn net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	noteConnection(conn)
	if h.watcher == nil {
		return h.currentCredentials().ClientHandshake(ctx, authority, conn)
	}

	h.watcher.noteConnected()
	if h.watcher.onBytes != nil {
		conn = bytesWatchingConn{Conn: conn, onBytes: h.watcher.onBytes}
	}
	secured, info, err := h.currentCredentials().ClientHandshake(ctx, authority, conn)
	if err != nil {
		h.watcher.noteError(err)
		return nil, nil, err
	}
	if h.config != nil {
		secured = alertWatchingConn{Conn: secured, watcher: h.watcher}
	}
	return secured, info, nil
}

func (h handshaker) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	noteConnection(conn)
	secured, info, err := h.currentCredentials().ServerHandshake(conn)
	if err != nil {
		h.failures.report(conn.RemoteAddr(), err)
	}
	return secured, info, err
}

// A bytesWatchingConn counts bytes. So it also shows that some are arriving, long before a
// slow link has brought a whole message.
type bytesWatchingConn struct {
	net.Conn
	onBytes func(sent, received int)
}

func (c bytesWatchingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.onBytes(0, n)
	return n, err
}

func (c bytesWatchingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.onBytes(n, 0)
	return n, err
}

// An alertWatchingConn reports the errors of a TLS connection's reads. In TLS 1.3 a
// client's handshake succeeds before the server has checked its certificate, so the
// client learns of a rejection only when it first reads.
type alertWatchingConn struct {
	net.Conn
	watcher *dialWatcher
}

func (c alertWatchingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.watcher.noteError(err)
	}
	return n, err
}
