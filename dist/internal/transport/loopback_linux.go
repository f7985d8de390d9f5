package transport

import (
	"context"
	"net"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/credentials"
)

// unpaced gives connections within this machine the simplest congestion control.
// Where the default is BBR, its pacing slows a large vector, and there is no link to
// protect. Credentials are where gRPC shows the connection at both ends.
func unpaced(c credentials.TransportCredentials) credentials.TransportCredentials { return unpacing{c} }

type unpacing struct {
	credentials.TransportCredentials
}

func (u unpacing) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return u.TransportCredentials.ClientHandshake(ctx, authority, unpace(conn))
}

func (u unpacing) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return u.TransportCredentials.ServerHandshake(unpace(conn))
}

func (u unpacing) Clone() credentials.TransportCredentials {
	return unpacing{u.TransportCredentials.Clone()}
}

// unpace ignores errors, since the connection works either way.
func unpace(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if peer, _ := conn.RemoteAddr().(*net.TCPAddr); !ok || peer == nil || !peer.IP.IsLoopback() {
		return conn
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") })
	}
	return conn
}
