package transport

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAProcessGoesBackToSleep(t *testing.T) {
	for range 3 {
		busyPoll()
		require.NotNil(t, wakeupFile())
		require.Eventually(t, func() bool { return !poller.running.Load() }, time.Minute, time.Millisecond)
		require.Greater(t, uptime(), poller.until.Load(), "it stopped early")
	}
}

type connectionTo struct {
	net.Conn
	peer string
}

func (c connectionTo) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.peer)} }

func TestAPeerOnAnotherMachineEndsThePolling(t *testing.T) {
	defer poller.hasRemotePeer.Store(false)
	noteConnection(connectionTo{peer: "127.0.0.1"})
	require.False(t, poller.hasRemotePeer.Load())
	noteConnection(connectionTo{peer: "192.0.2.1"})
	until := poller.until.Load()
	busyPoll()
	require.Equal(t, until, poller.until.Load())
}
